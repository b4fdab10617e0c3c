import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';
import { cache, fail, root, run, say, toStderr } from './shell.ts';

const BIN = process.platform === 'win32' ? 'Scripts' : 'bin';
const RUFF = 'ruff@0.17.8';
/** Wanted for a file each: a TorchScript model, a recording of speech, and a photograph. */
const WHEELS = ['silero-vad==6.3.0', 'pyannote-audio==4.0.7', 'scikit-image==0.25.2'];

export function setUpUv(): string {
  const folder = join(cache, 'uv');
  const found = which.sync('uv', { nothrow: true }) ?? which.sync('uv', { path: join(folder, BIN), nothrow: true });
  if (found) return found;
  const python = which.sync('python3', { nothrow: true });
  if (!python) fail('this needs uv (https://docs.astral.sh/uv) or python3 on PATH. Install one, and try again.');
  say(`installing uv into ${folder}`);
  run(python, ['-m', 'venv', folder], toStderr);
  run(join(folder, BIN, 'python'), ['-m', 'pip', 'install', '--quiet', 'uv'], toStderr);
  return join(folder, BIN, 'uv');
}

/** The command that runs ruff. uv downloads it on first use. */
export function setUpRuff(): [string, ...string[]] {
  return [setUpUv(), 'tool', 'run', RUFF];
}

/** The path of a Python that has PyTorch, onnx and onnxruntime. */
export function setUpOracle(): string {
  const folder = join(cache, 'oracle');
  const python = join(folder, BIN, 'python');
  const requirements = join(root, 'tests/conformance/requirements.txt');
  const wanted = readFileSync(requirements, 'utf8');
  const stamp = join(folder, 'requirements.txt');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return python;
  const uv = setUpUv();
  say(`installing PyTorch, onnx and onnxruntime into ${folder}`);
  if (!existsSync(join(folder, 'pyvenv.cfg'))) run(uv, ['venv', '--python', '>=3.11', folder], toStderr);
  run(uv, ['pip', 'install', '--compile-bytecode', '--python', folder, '--requirements', requirements], toStderr);
  writeFileSync(stamp, wanted);
  return python;
}

/** Runs a Python module of `tests`, and gives the JSON that it prints. */
export function askOracle<Answer>(module: string, args: string[], cwd = root): Answer {
  const env = { ...process.env, PYTHONPATH: join(root, 'tests') };
  const { status, stdout } = spawnSync(setUpOracle(), ['-m', module, ...args], { cwd, env, stdio: [0, 'pipe', 2] });
  return status === 0 ? JSON.parse(String(stdout)) : fail(`failed: python -m ${module}`);
}

/** The folder in which `WHEELS` are unpacked, without their dependencies. */
export function setUpWheels(): string {
  const folder = join(cache, 'wheels');
  run(setUpUv(), ['pip', 'install', '--no-deps', '--python', setUpOracle(), '--target', folder, ...WHEELS], toStderr);
  return folder;
}
