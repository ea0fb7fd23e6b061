package job

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/record/profiler"
	"github.com/rankprof/rankprof/internal/record/recorder"
	"github.com/rankprof/rankprof/internal/system/launch"
)

// ticketVariable carries a ticket to a `rankprof run` that the user, not we, put on the line.
const ticketVariable = "RANKPROF_JOIN"

// A ticket lets a process join a run. It travels as an argument, since launchers drop variables.
type ticket struct {
	dir, key string
	recorder.Settings
	probe string // a compiled probe
	// launcher is the launcher that starts the holder.
	launcher string
	// folder is the launch's subfolder. perNodeFolder replaces it for ranks that an agent keeps to
	// one node, where several such agents would otherwise collide.
	folder, perNodeFolder string
	// open says that the holder belongs to a launch that has no folder yet; it gets one below folder.
	open bool
	// reports says that there is no outer run, so that rank 0 prints the report.
	reports bool
	// identity is the holder's own, where a container may hide it. In an open ticket it is the issuer's.
	identity *launch.Identity
	// fingerprints point out the secrets on the holder's line, whose variables a launcher may drop.
	fingerprints []string

	// tool is what the issuer found. If toolResolved is set, the holder need not look for itself.
	tool         profiler.Tool
	toolResolved bool
	// announced says that the user has been told of tool.
	announced bool
}

// fields lists what is encoded, under keys that a running job's other nodes must understand.
// A test fails if a field of the settings has no key.
func (t *ticket) fields(id *launch.Identity) []ticketField {
	return []ticketField{
		{"dir", &t.dir}, {"key", &t.key}, {"probe", &t.probe}, {"launcher", &t.launcher}, {"folder", &t.folder},
		{"per-node-folder", &t.perNodeFolder}, {"open", &t.open}, {"reports", &t.reports}, {"hide", &t.fingerprints},

		{"by", &id.Launcher}, {"rank", &id.Rank}, {"local-rank", &id.LocalRank}, {"size", &id.Size},
		{"local-size", &id.LocalSize}, {"restart", &id.Restart}, {"node", &id.Node},

		{"max-size", &t.MaxSize}, {"sample-rate", &t.Sampling.Rate}, {"fixed-rate", &t.Sampling.IsFixed},
		{"stop-threads", &t.Sampling.MayStop}, {"with", &t.Request.With}, {"ranks", &t.Request.Ranks},
		{"kernel", &t.Request.Kernel}, {"steps", &t.Request.Steps}, {"seconds", &t.Request.Seconds},
		{"tool-arg", &t.Request.ToolArgs}, {"pmc", &t.Request.Passes}, {"filter", &t.Request.Filters},
		{"gpu", &t.Request.GPU},

		{"tool", &t.tool.Name}, {"tool-path", &t.tool.Path}, {"tool-prefix", &t.tool.Prefix}, {"feature", &t.tool.Features},
		{"tool-resolved", &t.toolResolved}, {"announced", &t.announced},
	}
}

type ticketField struct {
	key   string
	value any
}

// String uses only characters that shells and launchers leave alone.
func (t ticket) String() string {
	var id launch.Identity
	if t.identity != nil {
		id = *t.identity
	}
	var items []string
	for _, field := range t.fields(&id) {
		var text string
		switch value := field.value.(type) {
		case *string:
			text = escaped(*value)
		case *[]string:
			for _, item := range *value {
				items = append(items, field.key+"="+escaped(item))
			}
		case *bool:
			if *value {
				text = "1"
			}
		case *int:
			if *value != 0 {
				text = strconv.Itoa(*value)
			}
		case *int64:
			text = strconv.FormatInt(*value, 10)
		}
		if text != "" {
			items = append(items, field.key+"="+text)
		}
	}
	return strings.Join(items, ",")
}

func escaped(text string) string {
	return strings.NewReplacer("%2F", "/", "~", "%7E").Replace(url.QueryEscape(text))
}

func parseTicket(text string) (ticket, error) {
	var t ticket
	var id launch.Identity
	fields := t.fields(&id)
	for item := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(item, "=")
		i := slices.IndexFunc(fields, func(f ticketField) bool { return f.key == key })
		if i < 0 {
			continue // from a later release
		}
		var err error
		switch place := fields[i].value.(type) {
		case *string:
			*place, err = url.QueryUnescape(value)
		case *[]string:
			value, err = url.QueryUnescape(value)
			*place = append(*place, value)
		case *bool:
			*place = true
		case *int:
			*place, err = strconv.Atoi(value)
		case *int64:
			*place, err = strconv.ParseInt(value, 10, 64)
		}
		if err != nil {
			return t, fmt.Errorf("%s in %q: %w", key, text, err)
		}
	}
	if t.dir == "" || t.key == "" {
		return t, fmt.Errorf("%q names no run", text)
	}
	if id.Size != 0 {
		t.identity = &id
	}
	return t, nil
}

func withoutTicket(env []string) []string { return environ.Without(env, ticketVariable) }

func withTicket(env []string, t ticket) []string {
	return environ.With(env, ticketVariable+"="+t.String())
}
