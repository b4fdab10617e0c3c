import { spawnSync } from 'node:child_process';
import { closeSync, mkdirSync, openSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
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

/** Gives how many distinct faults are open. */
function fuzz(target: string): number {
  const program = join(targetFolder, host, 'release', target);
  const [corpus, findings] = [folder(target, 'corpus'), folder(target, 'findings')];
  const log = join(folder(target), 'log');
  run(program, [], { env: { ...process.env, WRITE_SEEDS: corpus } });

  say(`fuzzing ${target}. The log is ${log}`);
  const earlier = readdirSync(findings);
  const goOn = ['-fork=1', '-ignore_crashes=1', '-ignore_timeouts=1', '-ignore_ooms=1', '-keep_seed=1'];
  const settings = [`-max_total_time=${command.opts().seconds}`, '-max_len=200000', `-artifact_prefix=${findings}/`];
  const file = openSync(log, 'w');
  spawnSync(program, [...BOUNDS, ...goOn, ...settings, corpus], { stdio: ['ignore', file, file] });
  closeSync(file);

  const causes = new Map<string, string>();
  for (const name of readdirSync(findings)) {
    const path = join(findings, name);
    const isNew = !earlier.includes(name) && !name.startsWith('slow-unit');
    const cause = replay(program, path) ?? (isNew ? 'it failed once, but not again' : undefined);
    if (cause) causes.set(cause.replace(/\d+(?![\d:])/g, 'N'), `${cause}\n    ${path}`);
    else if (name.startsWith('slow-unit')) rmSync(path);
    else renameSync(path, join(corpus, name));
  }
  const progress = [...readFileSync(log, 'utf8').matchAll(/^#(\d+): cov: (\d+) .* time: (\d+)s/gm)].at(-1);
  const [, runs, edges, seconds] = progress ?? fail(`${target} did not run. See ${log}`);
  console.log(`${target}: ${runs} runs in ${seconds} s, ${edges} edges covered, ${causes.size} findings`);
  for (const cause of causes.values()) console.log(`  ${cause}`);
  return causes.size;
}

const counts = (command.args.length > 0 ? command.args : TARGETS).map(fuzz);
if (counts.some((count) => count > 0)) fail('the fuzzer has findings');
