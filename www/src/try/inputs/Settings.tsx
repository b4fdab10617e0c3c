// The controls of each kind of input.

import type { ValueInfo } from 'lowtorch';
import { FileButton } from '../../ui/FileButton.tsx';
import { SelectField } from '../fields.tsx';
import { PRESETS, presetTitles } from '../presets.ts';
import { imageLayout } from '../tensors.ts';
import { type Choice, withFile } from './choice.ts';

interface Props {
  input: ValueInfo;
  choice: Choice;
  onChange(choice: Choice): void;
}

const RATES = Object.fromEntries(
  [8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000].map((rate) => [rate, `${rate / 1000} kHz`]),
);

const FILES = {
  array: { noun: 'a .npy or .npz file', accept: '.npy,.npz', of: (choice: Choice) => choice.arrays },
  image: { noun: 'an image', accept: 'image/*', of: (choice: Choice) => choice.image.file },
  text: { noun: 'a tokenizer.json', accept: '.json', of: (choice: Choice) => choice.tokenizer?.file },
  audio: { noun: 'an audio file', accept: 'audio/*', of: (choice: Choice) => choice.audio.file },
};

export function FilePicker({ choice, onChange }: Props) {
  const { kind } = choice;
  if (kind === 'example' || kind === 'random') return null;
  const { noun, accept, of } = FILES[kind];
  const file = of(choice);
  return (
    <FileButton
      class={file ? 'button try-file' : 'button try-file empty'}
      accept={accept}
      onFiles={([file]) => onChange(withFile(choice, kind, file))}
    >
      <span>{file ? file.name : `Choose ${noun}`}</span>{' '}
      <span class="muted">{file ? 'Change' : 'or drop it here'}</span>
    </FileButton>
  );
}

export function ImageFields({ input, choice, onChange }: Props) {
  const { image } = choice;
  return (
    <>
      {input.type !== 'uint8' && (
        <SelectField
          label="Preset"
          choices={presetTitles(imageLayout(input.dims)?.channels ?? 1)}
          value={image.preset}
          onChange={(preset) => onChange({ ...choice, image: { ...image, preset, fit: PRESETS[preset].fit } })}
        />
      )}
      <SelectField
        label="Fit"
        choices={{ crop: 'Crop the middle', stretch: 'Stretch' }}
        value={image.fit}
        onChange={(fit) => onChange({ ...choice, image: { ...image, fit } })}
      />
    </>
  );
}

export function AudioFields({ choice, onChange }: Props) {
  const { audio } = choice;
  return (
    <>
      <SelectField
        label="Sample rate"
        choices={RATES}
        value={`${audio.rate}`}
        onChange={(rate) => onChange({ ...choice, audio: { ...audio, rate: Number(rate) } })}
      />
      <SelectField
        label="Normalise"
        choices={{ unchanged: 'No', peak: 'Peak of 1', standard: 'Mean 0, variance 1' }}
        value={audio.level}
        onChange={(level) => onChange({ ...choice, audio: { ...audio, level } })}
      />
    </>
  );
}

export function TextField({ input, choice, onChange }: Props) {
  return (
    <textarea
      aria-label={`Text for ${input.name}`}
      placeholder="Type some text"
      rows={3}
      value={choice.text}
      onInput={({ currentTarget }) => onChange({ ...choice, text: currentTarget.value })}
    />
  );
}
