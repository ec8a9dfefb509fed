// Package pin finds a tool's code, tells it from the tool's data, and hashes it.
//
// [Store.Adopt] finds code by the present rules. [Store.Scan] finds it again by the rules
// that made an earlier [Summary], and runs nothing.
//
// # Code and data
//
// The program is always code, and one outside the workspace is hashed where it is. The rest goes by the command:
//
//	python main.py, -m shop  the script or module, what it imports from beside itself or from PYTHONPATH,
//	                         and a file there that would stand in for a standard module
//	node main.js, tsx a.ts   the script, what it imports, its package.json, and the packages that it needs
//	a shell                  its script or text, and the helpers of that
//	any other                each argument that is a program by its extension or first bytes, and its helpers
//
// Python and Node.js also report each file that they load during the witness, and those are added. The key files
// adds what none of this finds. All else is data, which is neither hashed nor redirected, such as a database on the
// command line or a JSON file that is imported. In a folder that files lists, data is what the command or env
// names, and what ends like a database or a log.
//
// No sum covers shared libraries, Python's standard library, an installed Python package that the witness did not
// load, the bytecode inside installed packages, or the system's programs that a script calls.
//
// # A script's helpers
//
// A helper is a script or a program that a shell's text may run, in the workspace or reached from it by "..". Every
// command in the text counts, whether or not a call reaches it, and so do the helpers of helpers.
//
//	./x, . x, sh x, sh < x      x
//	timeout 5 ./x, xargs sh x   x, if it is an executable program or follows an interpreter's name
//	sh -c, eval, $(…)           what that text runs; so too for a function, or a here-document given to a shell
//	$X                          each value that the text or env gives X
//	"$DIR/x"                    x in the script's folder, the working folder, and those above in the workspace
//	./hooks/$1.sh, find -exec   all the code that could match
//	x                           x in a folder of the workspace that the text or env puts on PATH
//	make, just, npm test        the file of tasks, and what its commands run
//
// The arguments of programs that only read, such as cat and grep, stay data. A text that parses neither as bash nor
// as POSIX sh, zsh or mksh is refused unless files lists the code, and so is one that hands over to a launcher. A
// helper needs files if its whole name comes from a call, a file or a program's output, or if a program in another
// language starts it.
//
// # Where code runs
//
// Code that stands alone is copied into the store, and runs from there. Code that finds files from where it lies,
// as by __dirname or node_modules, would give other answers from a copy, and could write in the store. It runs in
// place, is hashed before each start, and is looked at again once it has loaded. Its own files, though not its
// packages, are also looked at before each call.
//
// # Launchers
//
//	npx, npm exec, bunx, pnpm exec  a folder that is named, the project's own program or, for npm, a global one;
//	                                failing those, as the next
//	pnpm dlx, yarn dlx              the package, which npm installs once in the state folder
//	uvx, uv tool run                a tool that uv has installed, or else the package, installed once
//	uv run                          the project's environment, brought up to date at the adoption, with
//	                                pyproject.toml and uv.lock. --with and a script's needs are installed once
//
// An installed package runs offline and in place. It may keep data inside itself, so only its code and its
// package.json files are checked afterwards. Install scripts run only if it fails without them, and then confined.
// An adoption in which nothing passes leaves no installation.
//
// npm installs for the other launchers too, and does not read their settings. Where those name another registry for
// the package or a dependency, the adoption is refused, since a stranger's package may have the same name. So is an
// index that is set for uv pip alone, an option that leaves in doubt what would run, such as npx --call, and an
// option or variable that would mean something else without the launcher, such as UV_PROJECT.
//
// A host that lacks a server's signed package installs it again, if the entry and the project's .npmrc are as they
// were signed: see [Store.Restore]. uv run, an entry with an env_file, and a script's package take an adoption on
// each host.
//
// # Data in a package
//
// A client also starts its entry without toolgrade, so a second installation would split any data that the package
// keeps inside itself. Such an entry is not adopted: see [Store.KeepsData]. For a server that leaves toolgrade,
// [Store.HandBack] copies the data to the launcher's own installation.
//
// # Before an adoption
//
// A tool that was never adopted has a digest too, which a grant signs. Its code is found as above, but nothing is
// installed or run to find it. Where that fails, only the program, each argument that is code, and files are hashed.
// It starts as its command is written, unless an earlier adoption installed its package, where its data may be.
//
// # Earlier rules
//
// An enablement is always judged by the rules that made it, which are frozen in packages v1 and v2. Nothing new is
// signed under those. A helper that they missed changes its tool once it is written after the adoption. That goes
// by the file's time, so it can't be told in a checkout that is younger than the adoption.
package pin
