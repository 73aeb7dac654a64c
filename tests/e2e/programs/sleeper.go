// Go's scheduler polls from whichever thread is free, and none does while this one computes.
package main

import (
	"fmt"
	"net"
	"time"
)

func main() {
	if _, err := net.Listen("tcp", "127.0.0.1:0"); err != nil {
		panic(err)
	}
	time.Sleep(time.Millisecond)
	fmt.Println(`"ready"`)
	for {
		time.Sleep(10 * time.Millisecond)
		for start := time.Now(); time.Since(start) < 100*time.Millisecond; {
		}
	}
}
