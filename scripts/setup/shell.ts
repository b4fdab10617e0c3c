import { type SpawnOptions, type SpawnSyncOptions, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import envPaths from 'env-paths';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Tools and models live outside the checkout, so that a fresh clone reuses them. */
export const cache = envPaths('lowtorch', { suffix: '' }).cache;

/** Scripts talk on stderr, since the stdout of `npm pack` is for the name of the tarball. */
export function say(message: string): void {
  console.error(`lowtorch: ${message}`);
}

export function fail(message: string): never {
  say(message);
  process.exit(1);
}

export function attempt(command: string, args: string[], options: SpawnSyncOptions = {}): boolean {
  const { status, error } = spawnSync(command, args, { cwd: root, stdio: 'inherit', ...options });
  if (error) say(`could not start ${command}: ${error.message}`);
  return status === 0;
}

export function run(command: string, args: string[], options: SpawnSyncOptions = {}): void {
  if (!attempt(command, args, options)) fail(`failed: ${basename(command)} ${args.join(' ')}`);
}

/** As `run`, beside other work. */
export async function runMeanwhile(command: string, args: string[], options: SpawnOptions = {}): Promise<void> {
  const [status] = await once(spawn(command, args, { cwd: root, stdio: 'inherit', ...options }), 'exit');
  if (status !== 0) fail(`failed: ${basename(command)} ${args.join(' ')}`);
}

/** Sends the stdout of a command to stderr. See `say`. */
export const toStderr: SpawnSyncOptions = { stdio: ['ignore', 2, 2] };

/** What a command prints, or undefined if it is missing or fails. */
export function output(command: string, args: string[]): string | undefined {
  const { status, stdout } = spawnSync(command, args, { cwd: root, encoding: 'utf8' });
  return status === 0 ? stdout.trim() : undefined;
}

export function putFirstOnPath(folder: string): void {
  process.env.PATH = `${folder}${delimiter}${process.env.PATH}`;
}

export type Check = () => boolean | Promise<boolean>;

/** Starts a command on the time that other work leaves idle. Its check waits for it, and prints what it wrote. */
export function startWhenIdle(command: string, args: string[], options: SpawnOptions = {}): Check {
  // A pipe would fill up while this process waits for another command.
  const folder = mkdtempSync(join(tmpdir(), 'lowtorch-'));
  const log = join(folder, 'log');
  const file = openSync(log, 'w');
  const child = spawn('nice', ['-n', '19', command, ...args], { cwd: root, stdio: ['ignore', file, file], ...options });
  closeSync(file);
  const ended = once(child, 'exit');
  return async () => {
    const [status] = await ended;
    // The next command writes straight to the same output, so this must have arrived by then.
    await new Promise((resolve) => process.stdout.write(readFileSync(log), resolve));
    rmSync(folder, { recursive: true });
    return status === 0;
  };
}

/** Runs every check, even after one fails, and then fails if any did. */
export async function runAll(checks: Record<string, Check>): Promise<void> {
  const failed: string[] = [];
  for (const [name, check] of Object.entries(checks)) {
    say(`running ${name}`);
    if (!(await check())) failed.push(name);
  }
  if (failed.length > 0) fail(`failed: ${failed.join(', ')}`);
  say(`passed: ${Object.keys(checks).join(', ')}`);
}
