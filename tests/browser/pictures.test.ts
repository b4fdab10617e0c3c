import { after, test } from 'node:test';
import { openHarness } from '../support/chromium.ts';
import type * as pictures from '../support/pictures.ts';

const harness = await openHarness<typeof pictures>(new URL('../support/pictures.ts', import.meta.url));
after(harness.close);
const page = await harness.openPage('relaxed');

test('pictures become the tensors that onnxruntime-web makes, and back', () => page.call('checkAgainstOnnxruntime'));
test('pictures are resized, kept as bytes and laid out channels last', () => page.call('checkOptions'));
