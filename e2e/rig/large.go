package rig

// The scripts of two tasks whose results are large: 5,000 new files, and 100 MB of output.
const (
	ManyFiles  = `python3 -c 'for i in range(5000): open(f"f{i}.go", "w").write("".join(f"var a{n} = \"{i}\" // a line\n" for n in range(20)))'`
	MuchOutput = `echo the start; seq -f 'line %.0f of a long build, which has much to say' 2000000; echo the end`
)
