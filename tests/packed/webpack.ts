import assert from 'node:assert/strict';
import { promisify } from 'node:util';
import webpack, { type Configuration, type Stats } from 'webpack';
import type { Project } from '../support/outside.ts';

/** Any wasm is over webpack's limit of 244 KiB, and so is a script with the preview. The advice comes with that warning. */
const ABOUT_SIZES = /SizeLimit|NoAsyncChunks|RuntimeInLargeChunk/;

/** Builds src/index.js into dist. The only warnings allowed are about sizes. */
export async function buildWithWebpack(project: Project, configuration: Configuration): Promise<void> {
  const build = promisify<Configuration, Stats | undefined>(webpack);
  const { errors, warnings } =
    (
      await build({
        context: project.folder,
        ...configuration,
        output: { path: project.path('dist'), ...configuration.output },
      })
    )?.compilation ?? assert.fail();
  const problems = [...errors, ...warnings.filter(({ name }) => !ABOUT_SIZES.test(name))];
  assert.deepEqual(problems.map(String), []);
}
