// A program that computes until it is killed. As a library, it exports that as Run.
package main

import "C"

var result uint64

//go:noinline
func leaf(value uint64) uint64 {
	for i := 0; i < 100000; i++ {
		value = value*value + 1
	}
	return value
}

//go:noinline
func compute() {
	for {
		result = leaf(result)
	}
}

//export Run
func Run() {
	go compute()
	println("ready")
	select {}
}

func main() { Run() }
