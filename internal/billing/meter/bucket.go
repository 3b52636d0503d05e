package meter

import "time"

// A Bucket is an allowance of so many calls or tokens a minute, which refills
// evenly. Its value is when it will be whole again, in Unix nanoseconds. So taking
// from it moves that time on, and it is empty when the time is a minute away.
type Bucket int64

// maxDebt bounds how long one absurd count of tokens can keep a bucket empty.
const maxDebt = 24 * time.Hour

// Take returns b after n have been taken from it, or given back if n is negative.
func (b Bucket) Take(n int64, perMinute int, now time.Time) Bucket {
	if perMinute <= 0 || n == 0 {
		return b
	}
	refill := float64(n) * float64(time.Minute) / float64(perMinute)
	refill = min(max(refill, -float64(maxDebt)), float64(maxDebt))
	return b.From(now) + Bucket(refill)
}

// From returns b without the time before now, since a bucket that is whole fills no further.
func (b Bucket) From(now time.Time) Bucket { return max(b, Bucket(now.UnixNano())) }

// Empty is the bucket that has nothing left at now.
func Empty(now time.Time) Bucket { return Bucket(now.Add(time.Minute).UnixNano()) }

// wait is how long until n can be taken, and zero if they can be now.
func (b Bucket) wait(n int64, perMinute int, now time.Time) time.Duration {
	if perMinute <= 0 {
		return 0
	}
	return time.Duration(max(b.Take(n, perMinute, now)-Empty(now), 0))
}
