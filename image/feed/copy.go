package feed

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"slices"

	"hutch/image/release"
	"hutch/internal/fault"
)

// gap is the most blocks that are fetched without need, to spare a request.
const gap = 4

// Copy writes a part, and fetches only the blocks that old lacks. Progress is told the bytes of each piece that is written.
func (o *Offer) Copy(ctx context.Context, name string, to io.Writer, old *io.SectionReader, progress func(int64)) error {
	index, err := o.download(name + release.IndexSuffix)
	if err != nil {
		return err
	}
	size, sumSize := o.PartSize(name), len(release.Sum{})
	if int64(len(index)) != (size+release.BlockSize-1)/release.BlockSize*int64(sumSize) {
		return fault.Invalid.Errorf("the index of %s does not fit it; its maker must publish it again", name)
	}
	has, at := map[release.Sum]int64{}, int64(0)
	for sum, err := range release.Sums(old) {
		if err != nil { // a disk that fails here is one more reason to update
			break
		}
		has[sum], at = at, at+release.BlockSize
	}
	var places []int64 // of each block in old, or -1
	for sum := range slices.Chunk(index, sumSize) {
		place, found := has[release.Sum(sum)]
		places = append(places, map[bool]int64{true: place, false: -1}[found])
	}
	far := &cursor{Offer: o, name: release.TargetPath(o.targets[name].Hashes["sha256"], name)}
	defer far.close()
	for first, end := 0, 0; first < len(places); first = end {
		end = runEnd(places, first)
		offset := int64(first) * release.BlockSize
		length := min(int64(end)*release.BlockSize, size) - offset
		var from io.Reader = io.NewSectionReader(old, places[first], length)
		if places[first] < 0 {
			if from, err = far.seek(ctx, offset, length); err != nil {
				return fault.Conflict.Errorf("%s cannot be fetched: %w", name, err)
			}
		}
		for length > 0 {
			n, err := io.CopyN(to, from, min(length, 1<<20))
			if err = cmp.Or(ctx.Err(), err); err != nil {
				return fault.Conflict.Errorf("%s broke off (%w); try again", name, err)
			}
			length -= n
			progress(n)
		}
	}
	return nil
}

// runEnd returns the end of the blocks from first on that can be read in one go.
func runEnd(places []int64, first int) int {
	end := first + 1
	for i := end; i < len(places) && i <= end+gap; i++ {
		if places[first] < 0 && places[i] < 0 || places[first] >= 0 && i == end && places[i] == places[i-1]+release.BlockSize {
			end = i + 1
		}
	}
	return end
}

// cursor reads a file of the site's, at ever later places.
type cursor struct {
	*Offer
	name    string
	body    io.ReadCloser
	at      int64
	isWhole bool // its source ignores ranges
}

func (c *cursor) seek(ctx context.Context, offset, length int64) (_ io.Reader, err error) {
	if !c.isWhole {
		c.close()
		if c.body, c.at, err = c.source.Open(ctx, c.name, offset, length); err != nil {
			return nil, err
		}
		c.isWhole = c.at < offset
	}
	_, err = io.CopyN(io.Discard, c, offset-c.at)
	return c, err
}

func (c *cursor) Read(p []byte) (int, error) {
	n, err := c.body.Read(p)
	c.at, c.fetcher.bytes = c.at+int64(n), c.fetcher.bytes+int64(n)
	return n, err
}

func (c *cursor) close() {
	if c.body != nil {
		c.body.Close()
	}
}

// Fetched returns the bytes that have come from the site so far.
func (o *Offer) Fetched() int64 { return o.fetcher.bytes }

// Verify fails unless written is the part that was signed.
func (o *Offer) Verify(name string, written io.Reader) error {
	sum := sha256.New()
	if _, err := io.CopyBuffer(sum, io.LimitReader(written, o.PartSize(name)), make([]byte, 1<<20)); err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), o.targets[name].Hashes["sha256"]) {
		return fault.Denied.Errorf("%s is not as it was signed, so the site's copy or this disk is damaged; nothing was installed", name)
	}
	return nil
}
