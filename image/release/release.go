// Package release is the format of a release of Hutch OS, which is the targets of a TUF repository in a plain folder.
package release

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"iter"
)

// Format is the version of all that is here.
const Format = 1

// The targets. Each of Parts has an index too.
const (
	ManifestName = "release.json"
	PackagesName = "packages.txt"
	Root         = "root.img"
	Verity       = "verity.img"
	Entry        = "entry.efi"
	IndexSuffix  = ".blocks"
)

// Parts are what a box writes, in that order.
var Parts = []string{Root, Verity, Entry}

// Manifest describes a release.
type Manifest struct {
	Format int `json:"hutch_release"`
	// Number orders releases.
	Number   int64  `json:"number"`
	Version  string `json:"version"`
	RootHash string `json:"root_hash"`
}

// BlockSize is that of the root's file system, whose files therefore keep their blocks wherever they move.
const BlockSize = 4096

// Sum stands for a block in an index. It serves only to find blocks: each part is verified as a whole.
type Sum [12]byte

// Sums yields the sum of each block that r has.
func Sums(r io.Reader) iter.Seq2[Sum, error] {
	return func(yield func(Sum, error) bool) {
		for buf := make([]byte, 256*BlockSize); ; {
			n, err := io.ReadFull(r, buf)
			for at := 0; at < n; at += BlockSize {
				if whole := sha256.Sum256(buf[at:min(at+BlockSize, n)]); !yield(Sum(whole[:]), nil) {
					return
				}
			}
			if err != nil {
				if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
					yield(Sum{}, err)
				}
				return
			}
		}
	}
}

// TargetPath returns where a repository has the file with this name and SHA-256 sum.
func TargetPath(sum []byte, name string) string { return fmt.Sprintf("targets/%x.%s", sum, name) }
