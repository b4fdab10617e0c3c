import { InferenceSession, Tensor } from 'lowtorch';

const query = new URLSearchParams(location.search);
const picker = document.querySelector('input') as HTMLInputElement;
const status = document.querySelector('pre') as HTMLElement;
const loading = InferenceSession.create(query.get('model') ?? 'model.pt2');

/** The middle of the image, with channels first and ImageNet's mean and deviation. */
function pixelsOf(image: ImageBitmap, size: number): Tensor {
  const context = new OffscreenCanvas(size, size).getContext('2d') as OffscreenCanvasRenderingContext2D;
  const side = Math.min(image.width, image.height) * 0.875;
  context.imageSmoothingQuality = 'high';
  context.drawImage(image, (image.width - side) / 2, (image.height - side) / 2, side, side, 0, 0, size, size);
  const { data } = context.getImageData(0, 0, size, size);
  const plane = (channel: number, mean: number, deviation: number) =>
    Array.from(
      data.filter((_, index) => index % 4 === channel),
      (byte) => (byte / 255 - mean) / deviation,
    );
  const planes = [plane(0, 0.485, 0.229), plane(1, 0.456, 0.224), plane(2, 0.406, 0.225)];
  return new Tensor('float32', planes.flat(), [1, 3, size, size]);
}

async function classify(file: File): Promise<string> {
  const session = await loading;
  const labels = (await (await fetch(query.get('labels') ?? 'labels.txt')).text()).split(/\r?\n/);
  const { name, shape } = session.inputMetadata[0] as InferenceSession.ValueMetadata;
  const size = typeof shape[3] === 'number' ? shape[3] : 224;
  const [logits] = Object.values(await session.run({ [name]: pixelsOf(await createImageBitmap(file), size) }));
  const odds = Array.from(logits?.data as Float32Array, Math.exp);
  const total = odds.reduce((sum, value) => sum + value);
  const ranked = [...odds.entries()].sort(([, a], [, b]) => b - a).slice(0, 3);
  return ranked.map(([index, value]) => `${((100 * value) / total).toFixed(1)}% ${labels[index]}`).join('\n');
}

picker.onchange = async () => {
  const file = picker.files?.[0];
  if (file) status.textContent = await classify(file).catch(String);
};
