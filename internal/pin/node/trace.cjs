// Loaded before a witnessed program. It notes each script that V8 compiles, whichever loader read it,
// and each missing file that is looked for in a package.
try {
  const { appendFileSync } = require("fs");
  const { fileURLToPath } = require("url");
  const log = require("path").join(__dirname, "loaded");
  const note = (line) => {
    try {
      appendFileSync(log, line + "\n");
    } catch {} // the program must not fail for the sake of the note
  };
  const fs = require("fs");
  const { existsSync } = fs;
  const apply = (original, self, args) => {
    try {
      const path = args[0] instanceof URL ? fileURLToPath(args[0]) : args[0];
      if (path.includes("/node_modules/") && !existsSync(path)) note("missing " + path);
    } catch {} // it is no path
    return Reflect.apply(original, self, args);
  };
  for (const look of ["access", "createReadStream", "exists", "lstat", "open", "readdir", "readFile", "stat"]) {
    for (const [owner, name] of [[fs, look], [fs, look + "Sync"], [fs.promises, look]]) {
      if (owner[name]) owner[name] = new Proxy(owner[name], { apply });
    }
  }
  require("module").syncBuiltinESMExports();
  const session = new (require("inspector").Session)();
  session.connect();
  session.on("Debugger.scriptParsed", ({ params: { url } }) => {
    if (/^file:\/\/\//.test(url) && !/%2f/i.test(url)) note(fileURLToPath(url));
    else if (url.startsWith("/")) note(url);
  });
  session.post("Debugger.enable");
  session.post("Debugger.setSkipAllPauses", { skip: true });
  note("traced");
} catch {} // a build of node with no inspector leaves no evidence
