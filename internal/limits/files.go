package limits

// Bounds on workspaces, and on what a task has changed.
const (
	// Entries is the most files and folders of a workspace, whose tree the core holds in memory.
	Entries = 2_000_000
	// Changes is the most changed paths that can be reviewed or kept, for the same reason.
	Changes = 2_000_000
	// FolderPath is the longest path of a folder that walks enter. With one more name it still fits in the kernel's PATH_MAX.
	FolderPath = 4096 - 300
	// WatchedFolders is the most of one workspace. Each pins about 1 kB of the kernel's, from a supply that all of root's programs share.
	WatchedFolders = 50_000
	// TextFile is the largest file that is compared and merged by lines, which takes it whole into memory.
	TextFile = 16 << 20
	// TextLines is the most that such a file has, since each costs far more memory than its bytes.
	TextLines = 1_000_000
	// RenamedFile keeps the search for renames from reading huge files.
	RenamedFile = 64 << 20
	// PatchedFile is the largest that git apply takes.
	PatchedFile = 1<<30 - 1<<20
	// MergedText is the most that the merge of one child holds in memory. Past it, git has only each change's context to go by.
	MergedText = 64 << 20
	// GitFile is the largest index or packed-refs that is read.
	GitFile = 256 << 20
	// GitConfig is the largest configuration that is searched for programs which git would run.
	GitConfig = 1 << 20
	// PoolRoom is the least free space with which a task is started.
	PoolRoom = 64 << 20
	// HostReserve is never taken from the host's disk: the log and the keep journal need it.
	HostReserve = 1 << 30
)
