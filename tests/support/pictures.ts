// Runs in Chromium, beside onnxruntime-web.

import { assert } from 'chai';
import { Tensor } from 'lowtorch';
import { Tensor as Theirs } from 'onnxruntime-web';
import { refused } from './refusals.ts';

const bytes = new Uint8ClampedArray(24).map((_, index) => (index % 4 === 3 ? 255 : 10 * index));
const picture = () => new ImageData(bytes.slice(), 3, 2);
const fieldsOf = ({ type, dims, data }: Tensor | Theirs) => ({ type, dims, data });

export async function checkAgainstOnnxruntime(): Promise<void> {
  const url = (await Tensor.fromImage(picture())).toDataURL();
  const element = Object.assign(new Image(), { src: url });
  await element.decode();
  const norm = { mean: [2, 3, 4], bias: [-1, -2, -3] };
  const formats = ['RGB', 'BGR', 'RBG', 'RGBA'].map((tensorFormat) => ({ tensorFormat, norm }));
  const sources = [picture(), url, await createImageBitmap(picture())];
  const cases = [
    ...sources.flatMap((source) => [{}, ...formats].map((options) => [source, options])),
    [element, { norm }],
  ];
  for (const [source, options] of cases as [ImageData, object][]) {
    const ours = await Tensor.fromImage(source, options);
    assert.deepEqual(fieldsOf(ours), fieldsOf(await Theirs.fromImage(source, { ...options })));
    const peer = new Theirs('float32', ours.data as Float32Array, ours.dims);
    const back = { format: ours.dims[1] === 4 ? 'RGBA' : 'RGB', norm: { mean: 2, bias: -5 } } as const;
    assert.deepEqual(ours.toImageData(back).data, peer.toImageData(back).data);
    assert.deepEqual(ours.toImageData().data, peer.toImageData().data);
  }
  assert.deepEqual((await Tensor.fromImage(url)).toImageData().data, bytes);
}

export async function checkOptions(): Promise<void> {
  const last = await Tensor.fromImage(picture(), { tensorLayout: 'NHWC', tensorFormat: 'BGR', dataType: 'uint8' });
  assert.deepEqual(
    [last.type, last.dims, [...last.data.slice(0, 6)]],
    ['uint8', [1, 2, 3, 3], [20, 10, 0, 60, 50, 40]],
  );
  assert.deepEqual(last.toImageData({ tensorLayout: 'NHWC', format: 'BGR', norm: { mean: 1 } }).data, bytes);
  const halves = new ImageData(Uint8ClampedArray.of(0, 0, 0, 255, 255, 255, 255, 255), 2, 1);
  const wide = await Tensor.fromImage(halves, { resizedWidth: 8, resizedHeight: 2 });
  assert.deepEqual([wide.dims, wide.data[0], wide.data[15]], [[1, 3, 2, 8], 0, 1]);
  await refused(Tensor.fromImage('/absent.png'), 'INVALID_INPUT', 'absent.png');
  await refused(Tensor.fromImage(picture(), { tensorFormat: 'YUV' as never }), 'INVALID_INPUT', 'tensorFormat');
  assert.throws(() => last.toImageData(), /Set format and tensorLayout/);
}
