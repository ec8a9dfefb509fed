// Package unseen measures how many reads of real servers become facts by setup's questions alone.
// The product knows nothing of these servers. Each has a table in testdata, with its entry, its
// reads and a mock of its service; the type table says what the keys mean. The test fails for
// each read that does not count, unless its table names it among the misses.
//
// To measure other servers, write their tables anywhere, and run
//
//	.ci/unseen "$TOOLGRADE_TEST_UNSEEN" /path/to/*.toml
//	TOOLGRADE_TEST_TABLES='/path/to/*.toml' go test -v ./internal/test/unseen
//
// That prints each dialogue, each miss, and each request that a mock has no route for.
// TOOLGRADE_TEST_BINARY names another build of the command to measure.
package unseen
