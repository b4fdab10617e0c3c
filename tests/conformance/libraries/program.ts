// A page's use of libraries that were written for onnxruntime-web. It never names lowtorch.

const RATE = 16_000;

async function recording(): Promise<Float32Array> {
  const file = await (await fetch('/sample.wav')).arrayBuffer();
  return (await new OfflineAudioContext(1, 1, RATE).decodeAudioData(file)).getChannelData(0);
}

async function pipeline(task: string, model: string, dtype: string) {
  const transformers = await import('@huggingface/transformers');
  Object.assign(transformers.env, { allowLocalModels: true, allowRemoteModels: false, localModelPath: '/' });
  return transformers.pipeline(task, model, { dtype });
}

export const calls = {
  async embed(sentence: string): Promise<number[]> {
    const extract = await pipeline('feature-extraction', 'minilm', 'q4');
    return [...(await extract(sentence, { pooling: 'mean', normalize: true })).data];
  },

  async transcribe([start, end]: [number, number]): Promise<string> {
    const transcribe = await pipeline('automatic-speech-recognition', 'whisper', 'q8');
    return (await transcribe((await recording()).slice(start * RATE, end * RATE), { language: 'en' })).text;
  },

  async answer(content: string): Promise<string> {
    const generate = await pipeline('text-generation', 'smollm2', 'q4');
    const [result] = await generate([{ role: 'user', content }], { max_new_tokens: 12, do_sample: false });
    return result.generated_text.at(-1).content;
  },

  /** The probability of speech in each frame, as the microphone's detector gives it. */
  async listen([model, frameLength, baseAssetPath]: [string, number, string]): Promise<number[]> {
    const { MicVAD } = await import('@ricky0123/vad-web');
    const probabilities: number[] = [];
    const onFrameProcessed = ({ isSpeech }: { isSpeech: number }) => probabilities.push(isSpeech);
    const detector = await MicVAD.new({ model, baseAssetPath, startOnLoad: false, onFrameProcessed });
    // A microphone would take as long as the recording, and drop frames on a busy machine.
    detector.frameProcessor.resume();
    const samples = await recording();
    for (let start = 0; start + frameLength <= samples.length; start += frameLength) {
      await detector.processFrame(samples.slice(start, start + frameLength));
    }
    return probabilities;
  },

  async read(lines: string[]): Promise<string[]> {
    const { default: Ocr } = await import('@gutenye/ocr-browser');
    const canvas = Object.assign(document.createElement('canvas'), { width: 640, height: 192 });
    const context = canvas.getContext('2d') as CanvasRenderingContext2D;
    context.fillStyle = 'white';
    context.fillRect(0, 0, canvas.width, canvas.height);
    Object.assign(context, { fillStyle: 'black', font: '36px sans-serif' });
    for (const [row, line] of lines.entries()) context.fillText(line, 30, 70 + 80 * row);
    const models = {
      detectionPath: '/ch_PP-OCRv4_det_infer.onnx',
      recognitionPath: '/ch_PP-OCRv4_rec_infer.onnx',
      dictionaryPath: '/ppocr_keys_v1.txt',
    };
    const found = await (await Ocr.create({ models })).detect(canvas.toDataURL());
    return found.map(({ text }: { text: string }) => text);
  },
};

Object.assign(globalThis, { calls });
