// A project outside the checkout, and a program for it that uses every entry of the package.

import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { root } from '../../scripts/setup/shell.ts';
import { fixtures, temporaryFolder } from './fixtures.ts';

export class Project {
  readonly folder: string;

  constructor(folder = temporaryFolder()) {
    this.folder = folder;
    this.write('package.json', '{ "type": "module" }');
  }

  path(name: string): string {
    return join(this.folder, name);
  }

  write(name: string, content: string | Uint8Array): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  copyFixture(fixture: string, name: string): void {
    cpSync(join(fixtures, fixture), this.path(name));
  }

  /** Installs one of the checkout's own dependencies, without a network. */
  lend(dependency: string): void {
    const link = this.path(`node_modules/${dependency}`);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, 'node_modules', dependency), link);
  }

  /** Gives what the command prints. A failure throws with all of that. */
  run(command: string, ...args: string[]): string {
    try {
      return execFileSync(command, args, { cwd: this.folder, encoding: 'utf8', stdio: 'pipe' });
    } catch (error) {
      const { message, stdout } = error as Error & { stdout: string };
      throw new Error(`${message}\n${stdout}`);
    }
  }

  node(...args: string[]): string {
    return this.run(process.execPath, ...args).trim();
  }
}

/** Adds 1 to a vector of three. */
export const MODEL = 'api/markup.pt2';

export const answerOn = (threads: number) => `2,3,4 on ${threads}`;

export const imports = (main = 'lowtorch', numpy = 'lowtorch/numpy') => `
  import { convert, InferenceSession, Tensor } from '${main}';
  import { readNpy, writeNpy } from '${numpy}';`;

/** Defines `answer`, which converts `MODEL`, runs it on two threads if it can, and gives `answerOn` those. */
export const answering = (model: string) => `
  async function answer() {
    const session = await InferenceSession.create((await convert('${model}')).onnx, { threads: 2 });
    const x = readNpy(writeNpy(new Tensor('float32', new Float32Array([1, 2, 3]))));
    if (!(x instanceof Tensor)) throw new Error('the entries have different Tensors');
    const outputs = Object.values(await session.run({ x }));
    return outputs.map((tensor) => tensor.data.join()) + ' on ' + session.threads;
  }`;
