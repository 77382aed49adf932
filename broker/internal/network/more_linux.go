package network

import "syscall"

const moreFollows = syscall.MSG_MORE
