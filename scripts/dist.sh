#!/bin/bash
# Packs a release: dist.sh FOLDER [VERSION]. Run it through `make dist`, which compiles the probe first.
set -euo pipefail
umask 022
out=$1
version=${2:-$(git describe --tags --always --dirty 2>/dev/null || echo devel)}
export CGO_ENABLED=0 GOAMD64=v1
name=rankprof-$version-linux-$(go env GOARCH)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
top=$stage/$name
doc=$top/share/doc/rankprof
rankprof=$top/bin/rankprof

go build -trimpath -ldflags "-X $(go list -m)/internal/cli.release=$version" -o "$rankprof" ./cmd/rankprof

generate() {
  local path=$top/share/$1
  shift
  mkdir -p "$(dirname "$path")"
  "$rankprof" "$@" >"$path"
}
generate man/man1/rankprof.1 man
generate bash-completion/completions/rankprof completion bash
generate zsh/site-functions/_rankprof completion zsh
generate fish/vendor_completions.d/rankprof.fish completion fish

mkdir -p "$doc"
cp -r README.md CHANGELOG.md LICENSE docs examples "$doc"
# A static binary holds its libraries, whose licences ask to travel with them.
{
  echo "go $(go env GOROOT)"
  go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/rankprof | sort -u
} | while read -r module folder; do
  find "$folder/" -maxdepth 1 -type f \( -iname 'licen[sc]e*' -o -iname 'copying*' -o -iname 'notice*' \) | sort | while read -r file; do
    printf '==== %s: %s\n\n%s\n\n' "$module" "$(basename "$file")" "$(cat "$file")"
  done
done >"$doc/THIRD-PARTY-LICENSES"

mkdir -p "$out"
when=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
tar -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX --mtime="@$when" -cf - "$name" | gzip -n >"$out/$name.tar.gz"
(cd "$out" && sha256sum "$name.tar.gz" >SHA256SUMS)
echo "$out/$name.tar.gz"
