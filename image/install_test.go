package image

import (
	"bytes"
	"context"
	"testing"
	"time"

	"hutch/image/feed"
)

func TestAnUpdateFetchesOnlyWhatTheBoxLacks(t *testing.T) {
	w := newWorld(t, time.Now())
	w.publish(2)
	fetched, err := w.update()
	if must(t, err); fetched > mib/20 {
		t.Errorf("%d bytes were fetched for a change of a few blocks", fetched)
	}
	w.hasEntries("hutch_1.efi hutch_2+1.efi")
	w.holds(1)
	w.holds(2)
}

func TestAnUpdateFromABundle(t *testing.T) {
	w := newWorld(t, time.Now())
	w.publish(2)
	var zip bytes.Buffer
	must(t, w.site.Bundle(&zip))
	_, err := feed.Bundle(bytes.NewReader(zip.Bytes()), int64(zip.Len()/2))
	refuses(t, err, "not a whole bundle")
	w.source, err = feed.Bundle(bytes.NewReader(zip.Bytes()), int64(zip.Len()))
	must(t, err)
	_, err = w.update()
	must(t, err)
	w.holds(2)
}

func TestAnUpdateThatIsCutOffIsDoneAgain(t *testing.T) {
	w := newWorld(t, time.Now())
	w.publish(2)
	_, err := w.update()
	must(t, err)
	w.publish(3)
	steps := 1
	for ; ; steps++ {
		ctx, cut := context.WithCancel(t.Context())
		left := steps
		_, err := w.updateWith(ctx, func(int64) {
			w.hasEntries("hutch_1.efi")
			if left--; left == 0 {
				cut()
			}
		})
		if cut(); err == nil {
			break
		}
		refuses(t, err, "cancel")
		w.hasEntries("hutch_1.efi")
		w.holds(1)
	}
	if steps < 4 {
		t.Errorf("it was cut off in only %d places", steps-1)
	}
	w.hasEntries("hutch_1.efi hutch_3+1.efi")
	w.holds(3)
}

func TestTheOnlyGoodSlotIsNeverWritten(t *testing.T) {
	w := newWorld(t, time.Now())
	w.publish(2)
	_, err := w.update()
	must(t, err)
	w.boot(2)
	w.publish(3)
	_, err = w.update()
	refuses(t, err, "has not been kept yet")
	_, err = w.disk.GoBack()
	refuses(t, err, "has not been kept yet")
	w.holds(1)

	must(t, w.disk.Keep())
	w.hasEntries("hutch_1.efi hutch_2.efi")
	_, err = w.update()
	must(t, err)
	w.hasEntries("hutch_2.efi hutch_3+1.efi")
	w.holds(2)
	w.holds(3)
}

func TestGoingBackAndForthLeavesOneEntryOfARelease(t *testing.T) {
	w := newWorld(t, time.Now())
	_, err := w.disk.GoBack()
	refuses(t, err, "no release older")
	w.publish(2)
	_, err = w.update()
	must(t, err)
	w.boot(2)
	must(t, w.disk.Keep())
	_, err = w.disk.GoBack()
	must(t, err)
	w.hasEntries("hutch_1+1.efi hutch_2+0.efi")
	w.boot(1)
	must(t, w.disk.Keep())
	_, err = w.update()
	must(t, err)
	w.hasEntries("hutch_1.efi hutch_2+1.efi")
}
