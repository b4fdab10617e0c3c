// The ONNX files that people ship must give onnxruntime's values, as they are and after `convert`.

import assert from 'node:assert/strict';
import { createWriteStream, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { convertToStream, InferenceSession } from 'lowtorch';
import { peerContender, type Tensors } from '../../scripts/bench/duel.ts';
import { casesFolder, writeCases } from '../../scripts/bench/published.ts';
import { caseOf, decoded, distance, faultOf, type PublishedCase } from '../../scripts/bench/published-case.ts';
import { setUpOracle } from '../../scripts/setup/python.ts';
import { attempt, root } from '../../scripts/setup/shell.ts';
import { temporaryFolder } from '../support/fixtures.ts';
import { type Check, runChecks } from './checks.ts';
import type { OperatorOptions } from './operators.ts';

const jsonAt = (path: string) => JSON.parse(readFileSync(path, 'utf8'));

/** The benchmark counts onnxruntime-web's distance in the spread too. It is slow, so it runs only if that matters. */
async function peerDistance(source: string, recorded: PublishedCase): Promise<number> {
  const peer = await peerContender(readFileSync(source), recorded.inputs, 1);
  return distance(peer.outputs, recorded).finally(peer.release);
}

async function judged(where: string, outputs: Tensors, recorded: PublishedCase, source: string): Promise<string> {
  const fault =
    (await faultOf(outputs, recorded)) && (await faultOf(outputs, recorded, await peerDistance(source, recorded)));
  assert.equal(fault, undefined, `${where}: ${fault}`);
  return `${(await distance(outputs, recorded)).toExponential(1)} ${where}`;
}

async function outputsOf(model: string, { inputs }: PublishedCase): Promise<Tensors> {
  const session = await InferenceSession.create(model);
  return session.run(inputs).finally(() => session.release()) as Promise<Tensors>;
}

async function check(name: string, opset: number, folder: string): Promise<string> {
  const source = join(casesFolder, name, 'model.onnx');
  const caseFile = join(casesFolder, name, 'case.json');
  const recorded = await caseOf(jsonAt(caseFile));
  const lines = [await judged('as it is', await outputsOf(source, recorded), recorded, source)];

  const converted = join(folder, 'model.onnx');
  await convertToStream(source, { onnx: Writable.toWeb(createWriteStream(converted)) }, { opset });
  lines.push(await judged('converted', await outputsOf(converted, recorded), recorded, source));

  const answer = join(folder, 'outputs.json');
  const replay = ['-m', 'conformance.published.replay', converted, caseFile, answer];
  assert.ok(attempt(setUpOracle(), replay, { cwd: join(root, 'tests') }), 'onnxruntime refuses the converted file');
  lines.push(await judged('in onnxruntime', await decoded(jsonAt(answer)), recorded, source));
  return `distances of ${lines.join(', ')}. It has ${(statSync(converted).size / 1e6).toFixed(1)} MB`;
}

export async function run(filters: string[], { opset }: OperatorOptions): Promise<number> {
  const folder = temporaryFolder();
  const names = writeCases(filters, '--untimed');
  const checks = names.map((name): Check => [name, () => check(name, Number(opset), folder)]);
  return runChecks(checks).finally(() => rmSync(folder, { recursive: true }));
}
