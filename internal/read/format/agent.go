package format

import (
	"strconv"

	"github.com/rankprof/rankprof/internal/model"
)

// AgentFrom makes an agent of the properties that rocprofiler-sdk gives, and reports whether it is a GPU.
func AgentFrom(numbers map[string]float64, name, product string) (agent model.Agent, isGPU bool) {
	const gpuType = 2
	node, known := numbers["logical_node_id"]
	if !known {
		node = numbers["node_id"]
	}
	return model.Agent{
		Device: strconv.Itoa(int(node)), Arch: name, Product: product, Properties: numbers,
	}, numbers["type"] == gpuType
}
