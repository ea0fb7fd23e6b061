package scrub

import (
	"errors"
	"os"

	"github.com/ncruces/go-sqlite3"
)

// cleanDatabase updates the rows in place, in one transaction, since a copy of a long trace may not fit on the disk.
//
// secure_delete zeroes the space that the old values took. Leaving the journal mode at DELETE folds a write-ahead log
// into the file and removes it. Older copies of a row exist only if the writer has changed or deleted something,
// which AMD's does not. All the same, a database that has free pages or is small is then rebuilt.
func (j Job) cleanDatabase(path string) (err error) {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	db, err := sqlite3.OpenFlags(path, sqlite3.OPEN_READWRITE)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	tables, err := column(db, "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'rocpd_info_process*'")
	if err != nil || len(tables) == 0 {
		return err
	}
	hasFreePages, err := column(db, "SELECT 1 FROM pragma_freelist_count WHERE freelist_count > 0")
	if err != nil {
		return err
	}
	script := "PRAGMA journal_mode = DELETE; PRAGMA secure_delete = ON; PRAGMA foreign_keys = OFF; BEGIN;"
	for _, table := range tables {
		script += "UPDATE " + sqlite3.QuoteIdentifier(table) +
			" SET environment = clean_environment(environment), command = clean_command(command);"
	}
	err = errors.Join(
		define(db, "clean_environment", func(text string) string { return string(cleanEnvironment([]byte(text))) }),
		define(db, "clean_command", j.line),
	)
	if err != nil {
		return err
	}
	if err := db.Exec(script + "COMMIT"); err != nil {
		return err
	}
	const small = 64 << 20
	if len(hasFreePages) > 0 || info.Size() < small {
		return db.Exec("VACUUM")
	}
	return nil
}

func define(db *sqlite3.Conn, name string, clean func(string) string) error {
	return db.CreateFunction(name, 1, sqlite3.DETERMINISTIC, func(call sqlite3.Context, args ...sqlite3.Value) {
		call.ResultText(clean(args[0].Text()))
	})
}

func column(db *sqlite3.Conn, query string) (values []string, err error) {
	rows, _, err := db.Prepare(query)
	if err != nil {
		return nil, err
	}
	for rows.Step() {
		values = append(values, rows.ColumnText(0))
	}
	return values, errors.Join(rows.Err(), rows.Close())
}
