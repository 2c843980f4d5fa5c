package backendtest

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ruflo-engine/ruflo/engine/backend"
)

// RunRecords tests a backend.Records. Each call of open returns another client of one storage, which is empty at first.
func RunRecords(t *testing.T, open func() backend.Records) {
	f := fixture{T: t}
	testRecordValues(f, open())
	testRecordListing(f, open())
	testConcurrentRecordUpdates(f, []backend.Records{open(), open(), open()})
}

func (f fixture) putRecord(records backend.Records, key, value string) {
	f.Helper()
	f.check(records.UpdateRecord(f.Context(), key, func([]byte) ([]byte, error) { return []byte(value), nil }))
}

func testRecordValues(f fixture, records backend.Records) {
	expectValue := func(expected []byte) {
		f.Helper()
		actual, err := records.ReadRecord(f.Context(), "value/a")
		if f.check(err); !slices.Equal(actual, expected) || (actual == nil) != (expected == nil) {
			f.Errorf("the record is %#v, expected %#v", actual, expected)
		}
	}
	expectValue(nil)
	for _, value := range []string{"", "two\nlines"} {
		f.putRecord(records, "value/a", value)
		expectValue([]byte(value))
	}
	changeErr := errors.New("rejected")
	f.expectError(records.UpdateRecord(f.Context(), "value/a", func([]byte) ([]byte, error) { return []byte("new"), changeErr }), changeErr)
	expectValue([]byte("two\nlines"))
	for range 2 {
		f.check(backend.DeleteRecord(f.Context(), records, "value/a"))
		expectValue(nil)
	}
}

func testRecordListing(f fixture, records backend.Records) {
	long := "list/z" + strings.Repeat("é", 300)
	keys := []string{"list/../a", "list/A", "list/a", "list/a b~%", "list/a/b", "list/b", long + "1", long + "2"}
	for _, key := range append([]string{"list/deleted", "lists/other"}, keys...) {
		f.putRecord(records, key, key)
	}
	f.check(backend.DeleteRecord(f.Context(), records, "list/deleted"))
	for _, test := range []struct {
		prefix, after string
		limit         int
		expected      []string
	}{
		{"list/", "", 0, keys}, {"list/", "list/A", 2, keys[2:4]}, {"list/a", "a", 0, keys[2:5]}, {"list/", long + "1", 0, keys[7:]},
		{"list/", "m", 0, nil}, {"lis", long + "2", 0, []string{"lists/other"}}, {"missing/", "", 0, nil},
	} {
		listed, err := records.ListRecords(f.Context(), test.prefix, test.after, test.limit)
		f.check(err)
		if !slices.EqualFunc(listed, test.expected, func(record backend.Record[[]byte], key string) bool {
			return record.Key == key && string(record.Value) == key
		}) {
			f.Errorf("ListRecords(%q, %q, %d) returned %q, expected %q", test.prefix, test.after, test.limit, listed, test.expected)
		}
	}
}

// testConcurrentRecordUpdates increments a counter modulo 3, which is deleted at 0, so that creation, replacement
// and deletion all race. Each value must be replaced equally often.
func testConcurrentRecordUpdates(f fixture, clients []backend.Records) {
	const updateCount, modulus = 10, 3
	var group sync.WaitGroup
	var mu sync.Mutex
	var replacedCounts [modulus]int
	for _, records := range slices.Repeat(clients, 2) {
		group.Go(func() {
			for range updateCount {
				var replaced int
				err := backend.UpdateJSON(f.Context(), records, "counter/a", func(old *int) (*int, error) {
					if replaced = 0; old != nil {
						replaced = *old
					}
					if replaced == modulus-1 {
						return nil, nil
					}
					return new(replaced + 1), nil
				})
				if err != nil {
					f.Error(err)
				}
				mu.Lock()
				replacedCounts[replaced]++
				mu.Unlock()
			}
		})
	}
	group.Wait()
	if each := 2 * len(clients) * updateCount / modulus; replacedCounts != [modulus]int{each, each, each} {
		f.Errorf("the values were replaced %v times, expected %d times each", replacedCounts, each)
	}
}
