// Package digest lets replicas find out whether they drew the same result from each entry.
//
// Each keeps a checksum of what its latest entries did, in memory only. A digest chained over all
// entries was turned down: it would have to be stored with the state and begin at a logged point,
// and it could not say at which entry two replicas parted.
package digest

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync"
)

const (
	// keptSamples are many seconds' worth at the highest rate of entries.
	keptSamples = 1 << 15
	sampleBytes = 8 + 4
)

// Sample is what one entry did.
type Sample struct {
	Index uint64
	Sum   uint32
}

// Ring holds a replica's latest samples. The zero value is ready for use.
type Ring struct {
	mu      sync.Mutex
	samples []Sample
}

// Add takes samples in rising order.
func (r *Ring) Add(sample Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.samples) == 2*keptSamples {
		r.samples = slices.Delete(r.samples, 0, keptSamples)
	}
	r.samples = append(r.samples, sample)
}

func (r *Ring) find(index uint64) (int, bool) {
	return slices.BinarySearchFunc(r.samples, index, func(s Sample, index uint64) int { return cmp.Compare(s.Index, index) })
}

// At returns the sum of an entry, if it is held.
func (r *Ring) At(index uint64) (sum uint32, held bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, held := r.find(index)
	if !held {
		return 0, false
	}
	return r.samples[i].Sum, true
}

// Encode returns up to limit samples, from an index on.
func (r *Ring) Encode(from uint64, limit int) (encoded []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, _ := r.find(from)
	for _, sample := range r.samples[i:min(i+limit, len(r.samples))] {
		encoded = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(encoded, sample.Index), sample.Sum)
	}
	return encoded
}

// Decode undoes Encode.
func Decode(encoded []byte) (samples []Sample) {
	for ; len(encoded) >= sampleBytes; encoded = encoded[sampleBytes:] {
		samples = append(samples, Sample{binary.BigEndian.Uint64(encoded), binary.BigEndian.Uint32(encoded[8:])})
	}
	return samples
}

// Compare returns the first of another replica's samples that differs from ours, if any, and the
// last entry that both have come to, or 0.
func (r *Ring) Compare(theirs []Sample) (odd *Sample, through uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, sample := range theirs {
		i, held := r.find(sample.Index)
		if i == len(r.samples) {
			break
		}
		if through = sample.Index; odd == nil && held && r.samples[i].Sum != sample.Sum {
			odd = &sample
		}
	}
	return odd, through
}
