package scan

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// Top returns the n keys with the most hits, with ties in order of key.
func (s *Scanner) Top(ctx context.Context, q Query, n int) ([]Entry, error) {
	best := []Entry{}
	var toBeat Entry // the nth best so far, once there is one
	err := s.eachShard(ctx, q, rankingReaders, func(t *table) bool {
		for entry := range t.entries(max(1, toBeat.Count)) {
			if byRank(entry, toBeat) > 0 {
				continue
			}
			if best = append(best, entry); len(best) == 2*n {
				best = leading(best, n)
				toBeat = best[n-1]
			}
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return leading(best, n), nil
}

func leading(entries []Entry, n int) []Entry {
	slices.SortFunc(entries, byRank)
	return entries[:min(n, len(entries))]
}

func byRank(a, b Entry) int {
	if c := cmp.Compare(b.Count, a.Count); c != 0 {
		return c
	}
	return strings.Compare(a.Key, b.Key)
}
