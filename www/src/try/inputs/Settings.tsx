// The controls of each kind of input.

import { FileButton } from '../../ui/FileButton.tsx';
import { RateField, SelectField } from '../fields.tsx';
import { type Choice, type Edits, withFile } from './choice.ts';
import type { Setup } from './prepare.ts';
import { PURPOSES, type Purpose } from './roles.ts';

export interface SettingsProps {
  setup: Setup;
  onEdit(edits: Edits): void;
}

const FILES = {
  array: { noun: 'a .npy or .npz file', accept: '.npy,.npz', of: (choice: Choice) => choice.array },
  image: { noun: 'an image', accept: 'image/*', of: (choice: Choice) => choice.image },
  text: { noun: 'a tokenizer.json', accept: '.json', of: (choice: Choice) => choice.tokenizer?.file },
  audio: { noun: 'an audio file', accept: 'audio/*', of: (choice: Choice) => choice.audio },
};

export function FilePicker({ setup: { choice }, onEdit }: SettingsProps) {
  const { kind } = choice;
  if (kind === 'example' || kind === 'random' || kind === 'numbers') return null;
  const { noun, accept, of } = FILES[kind];
  const file = of(choice);
  return (
    <FileButton
      class={file ? 'button try-file' : 'button try-file empty'}
      accept={accept}
      onFiles={([file]) => onEdit(withFile(kind, file))}
    >
      <span>{file ? file.name : `Choose ${noun}`}</span>{' '}
      <span class="muted">{file ? 'Change' : 'or drop it here'}</span>
    </FileButton>
  );
}

export function AudioFields({ setup: { choice }, onEdit }: SettingsProps) {
  return (
    <>
      <RateField value={choice.rate} onChange={(rate) => onEdit({ rate })} />
      <SelectField
        label="Normalise"
        choices={{ unchanged: 'No', peak: 'Peak of 1', standard: 'Mean 0, variance 1' }}
        value={choice.level}
        onChange={(level) => onEdit({ level })}
      />
    </>
  );
}

export function TextField({ setup: { input, choice }, onEdit }: SettingsProps) {
  return (
    <textarea
      aria-label={`Text for ${input.name}`}
      placeholder="Type some text"
      rows={3}
      value={choice.text}
      onInput={({ currentTarget }) => onEdit({ text: currentTarget.value })}
    />
  );
}

/** Only a text of a set length is ever padded. */
export function PaddingField({ setup: { sized, choice }, onEdit }: SettingsProps) {
  if (typeof sized.dims.at(-1) !== 'number') return null;
  return (
    <SelectField
      label="Padding"
      choices={{ auto: 'Auto', right: 'After the text', left: 'Before the text' }}
      value={choice.padding}
      onChange={(padding) => onEdit({ padding })}
    />
  );
}

export function NumbersField({ setup: { input, choice }, onEdit }: SettingsProps) {
  return (
    <input
      type="text"
      class="mono"
      aria-label={`Numbers for ${input.name}`}
      placeholder="Numbers, with commas between them"
      value={choice.numbers}
      onInput={({ currentTarget }) => onEdit({ numbers: currentTarget.value })}
    />
  );
}

export function PurposeField({ setup: { role }, onEdit }: SettingsProps) {
  const value = (role ?? 'none') as Purpose;
  return <SelectField label="Purpose" choices={PURPOSES} value={value} onChange={(purpose) => onEdit({ purpose })} />;
}
