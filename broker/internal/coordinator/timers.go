package coordinator

import "time"

type timer struct {
	when time.Time
	fire func(now time.Time)
}

// timerHeap implements heap.Interface, with the earliest first.
type timerHeap []timer

func (h *timerHeap) Len() int           { return len(*h) }
func (h *timerHeap) Less(i, j int) bool { return (*h)[i].when.Before((*h)[j].when) }
func (h *timerHeap) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *timerHeap) Push(item any)      { *h = append(*h, item.(timer)) }

func (h *timerHeap) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	(*h)[last], *h = timer{}, (*h)[:last]
	return item
}
