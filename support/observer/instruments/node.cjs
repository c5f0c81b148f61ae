// Node loads this as it starts. It notes what a hook's own code reads, and which of its lines run.
const fs = require("node:fs");
const inspector = require("node:inspector");
const { fileURLToPath } = require("node:url");
const { isMainThread } = require("node:worker_threads");

const findings = process.env.HOOKTRACE_FINDINGS ?? "";
/** @type {Set<string>} */
const noted = new Set();
/**
 * Where each string of the hook's input stands.
 * @type {Map<string, string[]>}
 */
const texts = new Map();
/** The language itself asks any value for these. */
const ASKED_OF_ALL = ["then", "toJSON", "length", "constructor"];

const LARGEST_SCRIPT = 60_000;
const LARGEST_MEASURED = 1 << 20;
/** A comment, a text or a word. Only the last two are code, and brackets alone are none. */
const TOKEN = /\/\/.*|^\s*\/\*[\s\S]*?\*\/|^#!.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[\p{L}\d_$]+/gmu;
/** V8 counts these with the code around them, and not with the branch that they lead to. */
const LEADS_ON = ["else", "catch", "finally", "async"];
/** A helper that returns what it has found has not given up. */
const GIVES_UP = /\breturn\s*($|[;}\d]|null\b|undefined\b|false\b|true\b|void\b|\{\}|\[\]|""|''|\w+\(\))/;

/** @param {string[]} words */
function note(...words) {
  const line = words.join("\t");
  if (!noted.has(line) && !words.some((word) => /[\t\n]/.test(word))) {
    noted.add(line);
    fs.appendFileSync(findings, `${line}\n`);
  }
}

/** @param {string} file */
function isOwn(file) {
  return file !== __filename && !file.startsWith("node:") && !/\/node_modules\/(npm|corepack)\//.test(file);
}

/**
 * The files and lines of a stack, the innermost first.
 * @param {unknown} error
 * @returns {[string, string][]}
 */
function placesIn(error) {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  const places = [...stack.matchAll(/^ +at (?:.*? \()?((?:file:|node:|\/).*):(\d+):\d+\)?$/gm)];
  return places.map(([, file, line]) => [file.startsWith("file:") ? fileURLToPath(file) : file, line]);
}

/** Node's own modules read what a hook hands them. */
function isAskedByOwnCode() {
  const [asker] = placesIn(new Error()).find(([file]) => file !== __filename) ?? [];
  return asker !== undefined && isOwn(asker);
}

/**
 * @param {any} value
 * @param {string[]} path
 * @param {boolean} isDeep
 * @returns {any}
 */
function watched(value, path, isDeep) {
  if (typeof value === "string" && value !== "") texts.set(value, path);
  if (value === null || typeof value !== "object" || Array.isArray(value)) return value;
  for (const key of isDeep ? Object.keys(value) : []) value[key] = watched(value[key], [...path, key], true);
  /** @param {string | symbol} key */
  const read = (key) => {
    if (typeof key === "string" && !ASKED_OF_ALL.includes(key) && !(key in Object.prototype)) note(...path, key);
  };
  return new Proxy(value, {
    get(target, key) {
      read(key);
      return Reflect.get(target, key);
    },
    has(target, key) {
      read(key);
      return Reflect.has(target, key);
    },
  });
}

function watchJson() {
  const parse = JSON.parse;
  JSON.parse = (text, reviver) => {
    const value = parse(text, reviver);
    if (value?.hook_event_name && value.session_id) return watched(value, ["field"], true);
    return value?.timestamp && value.type && value.payload ? watched(value, ["row"], false) : value;
  };
  // A key that no string has is looked up here, so this sees a string that is taken for an object.
  const lastResort = new Proxy(Object.create(Object.prototype), {
    get(target, key, receiver) {
      const path = texts.get(receiver);
      if (path && typeof key === "string" && !(key in target) && !ASKED_OF_ALL.includes(key) && Number.isNaN(+key)) {
        if (isAskedByOwnCode()) note(...path, key);
      }
      return Reflect.get(target, key, receiver);
    },
  });
  Object.setPrototypeOf(String.prototype, lastResort);
}

function watchVariables() {
  process.env = new Proxy(process.env, {
    get(target, name) {
      const value = Reflect.get(target, name);
      if (value === undefined && typeof name === "string" && /^[A-Z]/.test(name) && isAskedByOwnCode()) {
        note("unset", name);
      }
      return value;
    },
    set: (target, name, value) => Reflect.set(target, name, value),
  });
}

function watchModules() {
  const loader = /** @type {any} */ (require("node:module"));
  const resolve = loader._resolveFilename;
  loader._resolveFilename = (/** @type {string} */ name, /** @type {unknown[]} */ ...rest) => {
    try {
      return resolve.call(loader, name, ...rest);
    } catch (error) {
      if (/^[@a-z]/.test(name)) note("module", name);
      throw error;
    }
  };
}

/**
 * Where a function that ran left the most of itself undone, which is just after an early `return`.
 * @param {inspector.Profiler.ScriptCoverage[]} scripts
 * @returns {[string, string] | undefined}
 */
function earlyReturn(scripts) {
  const rests = scripts.flatMap(({ url, functions }) => {
    if (!url.startsWith("file:") || !isOwn(fileURLToPath(url)) || url.includes("/node_modules/")) return [];
    return functions.flatMap(({ ranges: [whole, ...blocks] }) =>
      blocks
        .filter((block) => block.count === 0 && whole.endOffset - block.endOffset <= 1)
        .map((block) => ({
          file: fileURLToPath(url),
          start: block.startOffset,
          size: block.endOffset - block.startOffset,
        })),
    );
  });
  for (const { file, start } of rests.sort((a, b) => b.size - a.size)) {
    const source = fs.readFileSync(file, "utf8");
    // Most of a bundle is libraries.
    if (source.length > LARGEST_SCRIPT) continue;
    const lines = source.slice(0, start).split("\n");
    const last = lines.findLastIndex((line) => /\breturn\b/.test(line));
    if (last >= 0 && last >= lines.length - 3 && GIVES_UP.test(lines[last])) return [file, String(last + 1)];
  }
}

/**
 * @param {string} file
 * @param {inspector.Profiler.FunctionCoverage[]} functions
 */
function noteLines(file, functions) {
  const ranges = functions.flatMap((it) => it.ranges);
  const length = ranges[0]?.endOffset ?? 0;
  if (file.includes("/node_modules/") || !fs.existsSync(file)) return;
  if (length > LARGEST_MEASURED) return note("unmeasured", file, "it is over 1 MiB");
  const text = fs.readFileSync(file, "utf8");
  const source = [text, text.replace(/^\ufeff/, "")].find((it) => it.length === length);
  if (source === undefined) return note("unmeasured", file, "a loader compiled it, so its lines are not known");
  const hasRun = new Uint8Array(length);
  ranges.sort((a, b) => a.startOffset - b.startOffset || b.endOffset - a.endOffset);
  for (const range of ranges) hasRun.fill(range.count > 0 ? 1 : 0, range.startOffset, range.endOffset);
  /** @type {Map<number, number[]>} */
  const tokens = new Map();
  let [line, end] = [1, source.indexOf("\n")];
  for (const { 0: token, index } of source.matchAll(TOKEN)) {
    for (; end >= 0 && end < index; end = source.indexOf("\n", end + 1)) line += 1;
    if (/^\s*[/#]/.test(token) || LEADS_ON.includes(token)) continue;
    if (!tokens.has(line)) tokens.set(line, []);
    tokens.get(line)?.push(index);
  }
  const lines = [["code", file, ...tokens.keys()].join("\t")];
  for (const [number, starts] of tokens) {
    const skipped = starts.filter((start) => !hasRun[start]);
    if (skipped.length < starts.length) lines.push(["ran", file, number, ...skipped].join("\t"));
  }
  fs.appendFileSync(findings, `${lines.join("\n")}\n`);
}

function watchTheEnd() {
  const session = new inspector.Session();
  session.connect();
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  /** @type {[string, string][]} */
  let stack = [];
  /** @param {unknown} error */
  const endsAt = (error) => {
    const own = placesIn(error).filter(([file]) => isOwn(file));
    // A helper that only exits says less than the script that called it.
    const inTheScript = own.filter(([file]) => file === process.argv[1]);
    if (stack.length === 0) stack = inTheScript.length > 0 ? inTheScript : own;
  };
  process.on("uncaughtExceptionMonitor", endsAt);
  process.on("exit", () => {
    endsAt(new Error());
    session.post("Profiler.takePreciseCoverage", (error, coverage) => {
      for (const { url, functions } of error ? [] : coverage.result) {
        if (!url.startsWith("file:") || !isOwn(fileURLToPath(url))) continue;
        note("source", fileURLToPath(url));
        noteLines(fileURLToPath(url), functions);
      }
      const last = (stack.length === 0 && !error && earlyReturn(coverage.result)) || stack[0];
      // The line before a bare `exit` or `return` says why, and so does the caller.
      const before = last ? [stack[1], [last[0], String(+last[1] - 1)], last] : [];
      for (const place of before) if (place) note("line", ...place);
    });
  });
}

if (findings && isMainThread) {
  if (process.execArgv.some((it) => /^(-e|-p|--eval|--print)$/.test(it)) || (process.argv[1] ?? "-") === "-") {
    note("inline", "Node");
  }
  watchJson();
  watchVariables();
  watchModules();
  watchTheEnd();
}
