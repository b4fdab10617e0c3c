import { Tokenizer } from '@huggingface/tokenizers';
import { Decoder, likeliest } from './decoder.ts';

const MAX_ANSWER_TOKENS = 256;
const SYSTEM = '<|im_start|>system\nYou are a helpful assistant.';

const query = new URLSearchParams(location.search);
const form = document.querySelector('form') as HTMLFormElement;
const question = form.querySelector('input') as HTMLInputElement;
const send = form.querySelector('[type=submit]') as HTMLButtonElement;
const stop = form.querySelector('[type=button]') as HTMLButtonElement;
const log = document.querySelector('[role=log]') as HTMLElement;
const status = document.querySelector('[role=status]') as HTMLElement;

async function loadTokenizer(): Promise<Tokenizer> {
  const response = await fetch(query.get('tokenizer') ?? 'tokenizer.json');
  return new Tokenizer(await response.json(), {});
}

const loading = Promise.all([Decoder.load(query.get('model') ?? 'model.onnx'), loadTokenizer()]);

function addParagraph(speaker: 'user' | 'assistant', text: string): HTMLElement {
  return log.appendChild(Object.assign(document.createElement('p'), { className: speaker, textContent: text }));
}

/** The cache holds the conversation so far, so only the new turn is read. */
async function answer(text: string): Promise<void> {
  const [decoder, tokenizer] = await loading;
  const encode = (part: string): number[] => tokenizer.encode(part, { add_special_tokens: false }).ids;
  const [end] = encode('<|im_end|>');
  const turn = `<|im_end|>\n<|im_start|>user\n${text}<|im_end|>\n<|im_start|>assistant\n`;
  const paragraph = addParagraph('assistant', '');
  let token = likeliest(await decoder.read(encode(decoder.length === 0 ? SYSTEM + turn : turn)));

  const start = performance.now();
  const written: number[] = [];
  while (token !== end && written.length < MAX_ANSWER_TOKENS && !stop.disabled) {
    written.push(token);
    // A character may span several tokens, so the whole answer is decoded each time.
    paragraph.textContent = tokenizer.decode(written);
    token = likeliest(await decoder.read([token]));
    status.textContent = `${Math.round((1000 * written.length) / (performance.now() - start))} tokens a second`;
  }
}

function setBusy(isBusy: boolean): void {
  send.disabled = isBusy;
  stop.disabled = !isBusy;
}

const showError = (error: unknown) => {
  status.textContent = String(error);
};

stop.onclick = () => {
  stop.disabled = true;
};

form.onsubmit = async (event) => {
  event.preventDefault();
  const text = question.value;
  form.reset();
  addParagraph('user', text);
  setBusy(true);
  await answer(text).catch(showError);
  setBusy(false);
};

loading.then(() => {
  status.textContent = 'Ready';
}, showError);
