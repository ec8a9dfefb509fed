package clients

// ShellTable is the table that setup adds to a config.toml.
const ShellTable = `
[shell] # read_shell: any command, with no writes and no network
reads = ["@default"] # the workspace, its git folders, the toolchains and the system's folders
`
