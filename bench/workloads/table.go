// Fills a large map, and then updates it at random. Usage: table KEYS UPDATES
package main

import (
	"fmt"
	"os"
	"strconv"
)

func argument(index int) uint64 {
	number, err := strconv.ParseUint(os.Args[index], 10, 64)
	if err != nil {
		panic(err)
	}
	return number
}

func main() {
	keys, updates := argument(1), argument(2)
	table := map[uint64]uint64{}
	for key := uint64(0); key < keys; key++ {
		table[key] = key
	}
	state, sum := uint64(1), uint64(0)
	for step := uint64(0); step < updates; step++ {
		state = state*6364136223846793005 + 1442695040888963407
		key := (state >> 24) % keys
		sum += table[key]
		table[key] = step
	}
	fmt.Println(sum)
}
