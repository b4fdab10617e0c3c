import { spawnSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { Argument, Command } from 'commander';
import { setUpCargoFuzz } from './setup/rust.ts';
import { cache, fail, output, root, run, say } from './setup/shell.ts';

const TARGETS = ['archive', 'pickle', 'pt2', 'torchscript', 'onnx'];
/** What counts as a hang, and as a runaway allocation. */
const BOUNDS = ['-timeout=10', '-rss_limit_mb=2048'];

const command = new Command('npm run fuzz --')
  .description('Fuzzes the readers, through to lowering, writing and running. Needs a C++ compiler.')
  .addArgument(new Argument('[targets...]', 'the default is all of them').choices(TARGETS))
  .option('--seconds <n>', 'how long each target runs', '60')
  .parse();
const duration = Number(command.opts().seconds);

setUpCargoFuzz();
const targetFolder = join(root, 'target', 'fuzz');
// The core has no unsafe code outside its kernels, so overflow checks find more than a sanitizer, and sooner.
const build = ['--sanitizer=none', '--release', '--debug-assertions', '--no-trace-compares', '--codegen-units=64'];
run('cargo', ['fuzz', 'build', ...build, '--target-dir', targetFolder]);
const host = output('rustc', ['--print', 'host-tuple']) ?? fail('rustc does not name its host');

function folder(...parts: string[]): string {
  const path = join(cache, 'fuzz', ...parts);
  mkdirSync(path, { recursive: true });
  return path;
}

/** Runs one input, and gives the cause if it fails. */
function replay(program: string, file: string): string | undefined {
  const { status, stderr } = spawnSync(program, [...BOUNDS, file], { encoding: 'utf8' });
  const cause = stderr.match(/panicked at .*\n.*|memory allocation of .*|ERROR: .*/)?.[0].replace('\n', ' ');
  return status === 0 ? undefined : (cause ?? 'a crash, such as a stack overflow');
}

/** A hang or a failed allocation ends the fuzzer, which then starts again for the time that is left. */
function search(program: string, corpus: string, findings: string, log: string): string {
  const [file, start] = [openSync(log, 'w'), Date.now()];
  const seconds = () => Math.round((Date.now() - start) / 1000);
  const env = { ...process.env, FINDINGS: findings };
  for (let left = duration; left > 0; left = duration - seconds()) {
    const settings = [`-max_total_time=${left}`, '-max_len=200000', '-print_final_stats=1', '-report_slow_units=99'];
    // With this many edges, the entropic schedule takes longer than the runs.
    const more = ['-entropic=0', `-artifact_prefix=${findings}/`, corpus];
    spawnSync(program, [...BOUNDS, ...settings, ...more], { env, stdio: ['ignore', file, file] });
  }
  closeSync(file);
  const numbers = (pattern: RegExp) =>
    [...readFileSync(log, 'utf8').matchAll(pattern)].map((match) => Number(match[1]));
  const runs = numbers(/number_of_executed_units: (\d+)/g).reduce((sum, count) => sum + count, 0);
  if (runs === 0) fail(`the fuzzer did not run. See ${log}`);
  return `${runs} runs in ${seconds()} s, ${numbers(/ cov: (\d+)/g).at(-1)} edges covered`;
}

/** Gives how many distinct faults are open. */
function fuzz(target: string): number {
  const program = join(targetFolder, host, 'release', target);
  const [corpus, findings] = [folder(target, 'corpus'), folder(target, 'findings')];
  const log = join(folder(target), 'log');
  run(program, [], { env: { ...process.env, WRITE_SEEDS: corpus }, stdio: 'ignore' });
  for (const name of readdirSync(findings)) {
    if (!replay(program, join(findings, name))) renameSync(join(findings, name), join(corpus, `${name}-${Date.now()}`));
  }

  say(`fuzzing ${target}. The log is ${log}`);
  const summary = search(program, corpus, findings, log);
  const causes = new Map<string, string>();
  for (const path of readdirSync(findings).map((name) => join(findings, name))) {
    causes.set(replay(program, path) ?? 'it failed once, but not again', path);
  }
  console.log(`${target}: ${summary}, ${causes.size} findings`);
  for (const [cause, path] of causes) console.log(`  ${cause}\n    ${path}`);
  return causes.size;
}

const counts = (command.args.length > 0 ? command.args : TARGETS).map(fuzz);
if (counts.some((count) => count > 0)) fail('the fuzzer has findings');
