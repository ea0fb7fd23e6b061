package model

import (
	"path/filepath"
	"strconv"
	"strings"
)

// Restart returns the launch that a launch repeats, and the restart's number. The first attempt has 0.
func Restart(launch string) (first string, number int) {
	if digits, is := strings.CutPrefix(filepath.Base(launch), "restart-"); is {
		number, _ = strconv.Atoi(digits)
		return filepath.Dir(launch), number
	}
	return launch, 0
}
