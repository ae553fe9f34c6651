package catalog

import (
	"math/bits"
	"slices"
)

// bitset is a set of offers, or of values. The nil set holds them all.
type bitset []uint64

func newBitset(size int) bitset { return make(bitset, size/64+1) }

func (s bitset) has(i int32) bool { return s == nil || s[i>>6]&(1<<(i&63)) != 0 }

func (s bitset) add(i int32) { s[i>>6] |= 1 << (i & 63) }

// and returns what is in both sets, and changes neither.
func (s bitset) and(other bitset) bitset {
	if s == nil {
		return other
	}
	both := slices.Clone(s)
	for i := range other {
		both[i] &= other[i]
	}
	return both
}

// invert turns the set into its complement.
func (s bitset) invert() bitset {
	for i := range s {
		s[i] = ^s[i]
	}
	return s
}

// drain empties the set onto the end of a list, in order.
func (s bitset) drain(list []int32) []int32 {
	for i := range s {
		for ; s[i] != 0; s[i] &= s[i] - 1 {
			list = append(list, int32(i*64+bits.TrailingZeros64(s[i])))
		}
	}
	return list
}
