// Package differential has the real Claude Code and Codex make the same calls with and without setup,
// and compares them. It also plays seeded sequences of calls to real servers, directly and through serve.
//
// TOOLGRADE_TEST_SEEDS=N tries N further mixes. A failure names its seed, and TOOLGRADE_TEST_SEED=S
// tries that one alone.
package differential
