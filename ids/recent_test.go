package ids

import "testing"

func TestMemoryIsBoundedAndNamesInUseAreKept(t *testing.T) {
	var r recent[int, int]
	inUse := r.get(-1)
	for name := range 5 * remembered {
		if r.get(name); name%(remembered-1) == 0 && r.get(-1) != inUse {
			t.Fatalf("a name in use was forgotten after %d others", name)
		}
	}
	if n := len(r.newer) + len(r.older); n > 2*remembered {
		t.Errorf("%d names are remembered", n)
	}
}
