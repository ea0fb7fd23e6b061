#!/usr/bin/awk -f
# Condenses `go test -v`: prints each package's result, every skipped test, and all output of failed ones.
/^=== (RUN|CONT|NAME|PAUSE)/ { test = $3; next }
/^ *--- PASS/ { passed++; delete output[$3]; next }
/^ *--- (SKIP|FAIL)/ { if ($2 == "SKIP:") skipped++; else failed++; printf "%s\n%s", $0, output[$3]; delete output[$3]; fflush(); next }
/^(PASS$|\?)/ { next }
/^    / && test != "" { output[test] = output[test] $0 "\n"; next }
/^ok/ { packages++ }
/^(FAIL|panic:)/ { broken = 1 }
{ print; fflush() }
END {
  printf "%d passed, %d skipped, %d failed\n", passed, skipped, failed
  exit failed || broken || !packages
}
