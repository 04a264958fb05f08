// Goroutines that talk over channels, grow their stacks, make garbage, panic and are preempted.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
)

var sink int
var garbage [][]int
var reports = len(os.Args) > 1

//go:noinline
func spin(turns int) {
	for i := 0; i < turns; i++ {
		sink += i
	}
}

// With an argument, prints the stack as the runtime sees it.
//
//go:noinline
func witness() {
	if !reports {
		return
	}
	addresses := make([]uintptr, 1000)
	line := ""
	frames := runtime.CallersFrames(addresses[:runtime.Callers(1, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		line = frame.Function + ";" + line
	}
	fmt.Println(line[:len(line)-1])
}

//go:noinline
func source(out chan int) {
	for i := 0; i < 100; i++ {
		spin(2000)
		out <- i
	}
	close(out)
	witness()
}

//go:noinline
func forward(value int, out chan int) {
	out <- value
	spin(1000)
	if value%40 == 0 {
		witness()
	}
}

//go:noinline
func relay(in, out chan int) {
	for value := range in {
		forward(value, out)
	}
	close(out)
}

//go:noinline
func drain(in chan int) {
	for range in {
		spin(2000)
	}
	witness()
}

//go:noinline
func grow(depth int) int {
	var padding [16]int
	padding[depth%16] = depth
	if depth == 0 {
		runtime.Gosched()
		spin(4000)
		witness()
		return 0
	}
	below := grow(depth - 1)
	spin(200)
	return below + padding[sink&15]
}

//go:noinline
func allocate() {
	for i := 0; i < 60; i++ {
		garbage = append(garbage[:i%4], make([]int, 5000))
		spin(1000)
		if i == 30 {
			runtime.GC()
			witness()
		}
	}
}

//go:noinline
func fail(depth int, pointer *int) {
	if depth > 0 {
		fail(depth-1, pointer)
	} else if sink += *pointer; pointer != nil {
		panic("on purpose")
	}
	sink++
}

//go:noinline
func survive(depth int, pointer *int) {
	defer func() {
		recover()
		spin(500)
	}()
	fail(depth, pointer)
}

//go:noinline
func panics() {
	for i := 0; i < 20; i++ {
		survive(i%5, []*int{&sink, nil}[i%2])
		spin(2000)
	}
	witness()
}

// It has a loop of its own, because no trace can tell apart two goroutines that were preempted at
// one address, and which are preempted differs from run to run.
//
//go:noinline
func hog() {
	for i := 0; i < 500000; i++ {
		sink += i
	}
	witness()
}

func main() {
	var group sync.WaitGroup
	first, second := make(chan int), make(chan int)
	for _, job := range []func(){
		func() { source(first) }, func() { relay(first, second) },
		func() { grow(60) }, func() { grow(100) }, allocate, panics, hog,
	} {
		group.Add(1)
		job := job
		go func() {
			job()
			group.Done()
		}()
	}
	drain(second)
	group.Wait()
}
