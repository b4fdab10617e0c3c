// Installs the last commit from a git URL, which builds it in a clone of npm's.

import assert from 'node:assert/strict';
import { pathToFileURL } from 'node:url';
import { root, say } from '../../scripts/setup/shell.ts';
import { answering, answerOn, imports, MODEL, Project } from '../support/outside.ts';

export async function run(): Promise<number> {
  const project = new Project();
  const commit = project.run('git', '-C', root, 'rev-parse', 'HEAD').trim();
  say(`installing ${commit} from a git URL, which builds the wasm from nothing`);
  project.run('npm', 'install', '--no-audit', '--no-fund', `git+${pathToFileURL(root)}#${commit}`);
  project.copyFixture(MODEL, 'model.pt2');
  project.write('main.js', `${imports()} ${answering('model.pt2')} console.log(await answer());`);
  assert.equal(project.node('main.js'), answerOn(2));
  project.run('npx', '--no', 'lowtorch', 'convert', 'model.pt2', '-o', 'model.onnx');
  say('the installed package converts and runs a model');
  return 0;
}
