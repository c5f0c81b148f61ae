// Plays the `run` steps of an action or a job, with as much of GitHub's runner as ours need. Steps that use another
// action are only recorded.

import fs from "node:fs";
import path from "node:path";
import { environment, newFolder, repository, start } from "./machine.js";

/** Our expressions mean the same in JavaScript, once their names are looked up. */
function evaluate(expression, context) {
  const code = expression.replace(/'[^']*'|[a-z][\w-]*(\.[\w-]+)+/g, (token) =>
    token.startsWith("'") ? token : JSON.stringify(token.split(".").reduce((at, key) => at?.[key], context) ?? ""),
  );
  return new Function("cancelled", `return ${code}`)(() => false);
}

const fill = (text, context) => text.replace(/\$\{\{(.*?)\}\}/g, (_, expression) => evaluate(expression, context));
const fillAll = (table, context) =>
  Object.fromEntries(Object.entries(table ?? {}).map(([name, text]) => [name, fill(text, context)]));
const lines = (file) => fs.readFileSync(file, "utf8").split("\n").filter(Boolean);
const assignments = (file) => Object.fromEntries(lines(file).map((line) => line.split(/=(.*)/, 2)));

export async function play(steps, { workspace, inputs, github, secrets, env }) {
  const runner = { os: "Linux", arch: process.arch.toUpperCase(), temp: newFolder(), environment: "self-hosted" };
  const context = { inputs, github, secrets, runner, steps: {}, env: { PATH: environment.PATH, ...env } };
  const job = { code: 0, log: "", summary: "", used: [] };
  for (const step of steps) {
    const condition = (step.if ?? "true").replace(/^\$\{\{|\}\}$/g, "");
    if ((job.code !== 0 && !condition.includes("cancelled()")) || !evaluate(condition, context)) continue;
    if (step.uses) {
      job.used.push({ uses: step.uses, ...fillAll(step.with, context) });
      continue;
    }
    const folder = newFolder();
    const files = {};
    for (const name of ["GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"]) {
      files[name] = path.join(folder, name);
      fs.writeFileSync(files[name], "");
    }
    const { code, stdout, stderr } = await start(["bash", "-eo", "pipefail", "-c", fill(step.run, context)], {
      cwd: fill(step["working-directory"] ?? "", context) || workspace,
      env: {
        ...context.env,
        ...fillAll(step.env, context),
        ...files,
        GITHUB_ACTION_PATH: repository,
        RUNNER_OS: runner.os,
        RUNNER_ARCH: runner.arch,
        RUNNER_TEMP: runner.temp,
      },
    }).ended;
    context.steps[step.id] = { outputs: assignments(files.GITHUB_OUTPUT), outcome: code === 0 ? "success" : "failure" };
    Object.assign(context.env, assignments(files.GITHUB_ENV));
    context.env.PATH = [...lines(files.GITHUB_PATH), context.env.PATH].join(path.delimiter);
    job.code ||= code;
    job.log += stdout + stderr;
    job.summary += fs.readFileSync(files.GITHUB_STEP_SUMMARY, "utf8");
  }
  return job;
}
