// Fills 64 MiB of Go's heap. With an argument it then waits, for up to a minute, until most of that is on huge pages.
package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"time"
)

func hugeKiB() (kib int) {
	rollup, _ := os.ReadFile("/proc/self/smaps_rollup")
	_, rest, _ := bytes.Cut(rollup, []byte("AnonHugePages:"))
	fmt.Sscan(string(rest), &kib)
	return
}

func main() {
	// In small objects, since some releases of Go ask for huge pages for large ones.
	var heap [][]byte
	for len(heap) < 64<<10 {
		heap = append(heap, bytes.Repeat([]byte{1}, 1<<10))
	}
	for naps := 0; len(os.Args) > 1 && naps < 600 && hugeKiB() < 56<<10; naps++ {
		time.Sleep(100 * time.Millisecond)
	}
	runtime.KeepAlive(heap)
}
