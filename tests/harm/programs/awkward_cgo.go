// Calls malloc through cgo from several goroutines, while Go preempts them with signals.
// It takes the commands "pile" and "check" of awkward_main.c.
package main

// #include <stdlib.h>
import "C"

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

func work(rounds *uint64) {
	pattern := bytes.Repeat([]byte("heap"), 500)
	for ; ; atomic.AddUint64(rounds, 1) {
		for i := 0; i < 50; i++ {
			block := C.CBytes(pattern)
			if !bytes.Equal(C.GoBytes(block, C.int(len(pattern))), pattern) {
				panic("wrong: the contents of a block")
			}
			C.free(block)
		}
		time.Sleep(time.Millisecond)
	}
}

func main() {
	var rounds [3]uint64
	for i := range rounds {
		go work(&rounds[i])
	}
	// The first timer opens the descriptors of the runtime.
	time.Sleep(time.Millisecond)
	fmt.Println("ready")
	commands := bufio.NewScanner(os.Stdin)
	for count := 1; commands.Scan(); count++ {
		if commands.Text() == "pile" {
			for i := 0; i < 3; i++ {
				C.free(C.malloc(9000000))
			}
		} else {
			runtime.GC()
			for i := range rounds {
				goal := atomic.LoadUint64(&rounds[i]) + 2
				for atomic.LoadUint64(&rounds[i]) < goal {
					time.Sleep(time.Millisecond)
				}
			}
		}
		fmt.Printf("done %d.\n", count)
	}
}
