import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { test } from 'node:test';
import { root } from '../../scripts/setup/shell.ts';
import { answering, imports } from '../support/outside.ts';
import { DIST, installed, projectNamed, typeCheck } from './installed.ts';

const read = (name: string) => readFileSync(installed.path(name), 'latin1');

test('the package holds no path of the machine that built it', () => {
  for (const file of readdirSync(installed.path(DIST)).filter((name) => name.includes('.'))) {
    const content = read(`${DIST}/${file}`);
    assert.ok(!content.includes(root) && !content.includes(`${homedir()}/.`), file);
  }
});

test('it has its licence, and those of the libraries in it', () => {
  assert.match(read('node_modules/lowtorch/LICENSE'), /^MIT License/);
  const notices = read(`${DIST}/NOTICES.txt`);
  assert.match(notices, /TERMS AND CONDITIONS FOR USE, REPRODUCTION, AND DISTRIBUTION/, 'the Apache License');
  const isListed = (name: string) => new RegExp(`^${name} \\d`, 'm').test(notices);
  const bundled = ['fflate', 'preact', '@dagrejs/graphlib', '@huggingface/tokenizers', 'prost', 'serde', 'adler2'];
  assert.deepEqual(bundled.filter(isListed), bundled);
  assert.deepEqual(['vite', 'proptest', 'syn'].filter(isListed), []);
});

test('its types check and catch mistakes, in ES modules and in CommonJS', () => {
  const project = projectNamed('types');
  const program = `${imports()} ${answering('model.pt2')}
    import 'lowtorch/preview';
    document.createElement('lowtorch-preview').tab = 'graph';
    // @ts-expect-error
    document.createElement('lowtorch-preview').theme = 'blue';
    // @ts-expect-error
    new Tensor('int64', new Float32Array(1));
    // @ts-expect-error
    convert('a.pt2', { inputs: [{ dims: ['batch', 3] }, { value: 1 }] }).then(({ report }) => report.opset.length);`;
  project.write('main.mts', program);
  project.write('main.cts', program);
  typeCheck(project, '--module', 'node16', 'main.mts', 'main.cts');
});
