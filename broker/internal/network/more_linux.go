package network

import "syscall"

// moreFollows has the kernel hold back a packet that is not full until the next write.
const moreFollows = syscall.MSG_MORE
