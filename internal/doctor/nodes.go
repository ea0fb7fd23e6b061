package doctor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/words"
)

const nodeFileEnding = ".doctor.json"

// A nodeFile is one node's result. Stored ones must stay readable.
type nodeFile struct {
	Node string `json:"node"`
	*Result
}

// SaveNode writes a node's result into a folder. Of several tasks on one node, the last wins.
func SaveNode(dir, node string, result *Result) (path string, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	text, _ := json.Marshal(nodeFile{node, result}) // of plain structs
	path = filepath.Join(dir, url.PathEscape(node)+nodeFileEnding)
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	if err := os.WriteFile(partial, text, 0o666); err != nil {
		return "", errors.Join(err, os.RemoveAll(partial))
	}
	return path, os.Rename(partial, path)
}

// facts lists what should be equal on all nodes.
func (n nodeFile) facts() map[string]string {
	facts := map[string]string{}
	if in := n.Inventory; in != nil {
		for name, items := range map[string][]Item{
			"ROCm": in.ROCms, "GPUs": in.GPUs, "profilers": in.Profilers, "MPI": in.MPIs, "torch": in.Torch, "kernel": in.Kernel,
		} {
			facts[name] = Summarise(items)
		}
	}
	for _, library := range n.Libraries {
		if key := "library " + library.Needed; facts[key] == "" || library.Path == nil {
			facts[key] = *cmp.Or(library.Path, new("missing"))
		}
	}
	var problems []string
	for _, f := range n.Findings {
		problems = append(problems, string(f.ID))
	}
	facts["findings"] = strings.Join(slices.Compact(slices.Sorted(slices.Values(problems))), ", ")
	return facts
}

// Summarise writes items on one line, counting equal ones.
func Summarise(items []Item) string {
	var texts []string
	counts := map[string]int{}
	for _, it := range items {
		text := it.Name
		if it.Version != nil && strings.HasPrefix(it.Name, "gfx") {
			text += " with firmware"
		}
		if it.Version != nil {
			text += " " + *it.Version
		}
		if it.Path != nil {
			text += " (" + *it.Path + ")"
		}
		if counts[text]++; counts[text] == 1 {
			texts = append(texts, text)
		}
	}
	for i, text := range texts {
		if counts[text] > 1 {
			texts[i] = fmt.Sprintf("%d x %s", counts[text], text)
		}
	}
	return strings.Join(texts, ", ")
}

// CompareNodes reads what SaveNode wrote, and names the nodes that differ from most.
func CompareNodes(dir string) (*Result, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; name the folder that `srun rankprof doctor -o DIR` wrote", err)
	}
	result := &Result{Format: 1, Libraries: []Library{}}
	facts, shared := map[string]map[string]string{}, sharedFindings{nodes: map[string][]string{}}
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); strings.HasSuffix(path, nodeFileEnding) {
			node, err := readNode(path)
			if err != nil {
				result.Findings = append(result.Findings, finding.Finding{
					ID: finding.DamagedInput, Severity: finding.Warning, Summary: fmt.Sprintf("%s cannot be read: %v", path, err), Fix: "Run doctor on that node again.",
				})
				continue
			}
			facts[node.Node], result.Nodes = node.facts(), append(result.Nodes, node.Node)
			result.Checked += node.Checked
			shared.add(node)
		}
	}
	if len(facts) == 0 && len(result.Findings) > 0 {
		return nil, errors.New(result.Findings[0].Summary)
	} else if len(facts) == 0 {
		return nil, fmt.Errorf("%s holds no node's result; write them with `srun rankprof doctor -o %[1]s`", dir)
	}
	result.Findings = finding.Sorted(slices.Concat(differences(facts), shared.list(), result.Findings))
	return result, nil
}

func readNode(path string) (node nodeFile, err error) {
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &node)
	}
	if err == nil && (node.Result == nil || node.Node == "" || node.Format != 1) {
		err = errors.New("it is not a node's result of format 1")
	}
	return node, err
}

// sharedFindings lists each finding once, with the nodes that have it.
type sharedFindings struct {
	findings []finding.Finding
	nodes    map[string][]string
}

func (s *sharedFindings) add(node nodeFile) {
	for _, f := range node.Findings {
		if s.nodes[f.Summary] = append(s.nodes[f.Summary], node.Node); len(s.nodes[f.Summary]) == 1 {
			s.findings = append(s.findings, f)
		}
	}
}

func (s *sharedFindings) list() []finding.Finding {
	for i, f := range s.findings {
		s.findings[i].Summary = fmt.Sprintf("on %s: %s", words.List(s.nodes[f.Summary], 8), f.Summary)
	}
	return s.findings
}

// differences gives one finding for each set of nodes that differ in the same way.
func differences(facts map[string]map[string]string) []finding.Finding {
	nodes, topics := slices.Sorted(maps.Keys(facts)), map[string]bool{}
	for _, node := range nodes {
		for topic := range facts[node] {
			topics[topic] = true
		}
	}
	deviations := map[string][]string{}
	for _, topic := range slices.Sorted(maps.Keys(topics)) {
		counts, usual := map[string]int{}, facts[nodes[0]][topic]
		for _, node := range nodes {
			counts[facts[node][topic]]++
		}
		for _, node := range nodes {
			// In a tie, nodes with fewer findings are taken for the norm.
			value := facts[node][topic]
			if counts[value] > counts[usual] || counts[value] == counts[usual] && facts[node]["findings"] == "" && facts[nodes[0]]["findings"] != "" {
				usual = value
			}
		}
		for _, node := range nodes {
			if value := facts[node][topic]; value != usual {
				deviations[node] = append(deviations[node], fmt.Sprintf("%s: %s, against %s on %s",
					topic, cmp.Or(value, "none"), cmp.Or(usual, "none"), words.Count(counts[usual], "node")))
			}
		}
	}
	groups := map[string][]string{}
	for _, node := range nodes {
		way := strings.Join(deviations[node], "\n")
		groups[way] = append(groups[way], node)
	}
	var findings []finding.Finding
	for _, node := range nodes {
		evidence := deviations[node]
		if alike := groups[strings.Join(evidence, "\n")]; evidence != nil && alike[0] == node {
			findings = append(findings, finding.Finding{
				ID: "node-differs", Severity: finding.Error, Evidence: evidence[:min(len(evidence), 20)],
				Summary: fmt.Sprintf("%s: not like the other nodes in %s", words.List(alike, 8), evidence[0]),
				Fix:     fmt.Sprintf("Avoid them with `%s`, and tell the site.", words.Command("srun", "--exclude="+strings.Join(alike, ","))),
			})
		}
	}
	return findings
}
