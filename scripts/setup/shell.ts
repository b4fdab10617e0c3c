import { type SpawnOptions, type SpawnSyncOptions, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { basename, delimiter } from 'node:path';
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

/** Runs every check, even after one fails, and then fails if any did. */
export function runAll(checks: Record<string, () => boolean>): void {
  const failed = Object.entries(checks).filter(([name, check]) => {
    say(`running ${name}`);
    return !check();
  });
  if (failed.length > 0) fail(`failed: ${failed.map(([name]) => name).join(', ')}`);
  say(`passed: ${Object.keys(checks).join(', ')}`);
}
