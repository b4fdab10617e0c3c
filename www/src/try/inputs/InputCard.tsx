import { useEffect } from 'preact/hooks';
import { isCompanion } from '../../ui/companions.ts';
import { Segmented } from '../../ui/Segmented.tsx';
import { Failure } from '../../ui/Status.tsx';
import { useComputed, useWork } from '../../ui/work.ts';
import { Canvas } from '../Canvas.tsx';
import { NumberField } from '../fields.tsx';
import type { Kit } from '../kit/kit.ts';
import { LateStatus } from '../LateStatus.tsx';
import { Plot } from '../Plot.tsx';
import { Steady } from '../Steady.tsx';
import { TensorCard } from '../TensorCard.tsx';
import { type Edits, kindOfFile, kindsFor, type Prepared, type Sizes, sizeLabels, withFile } from './choice.ts';
import { ImageDetails, ImageFields } from './ImageFields.tsx';
import { keyOfSetup, prepare, type Setup } from './prepare.ts';
import { AudioFields, FilePicker, NumbersField, PaddingField, PurposeField, TextField } from './Settings.tsx';

interface Props {
  setup: Setup;
  kit: Kit;
  sizes: Sizes;
  /** Whether an input has a text or a sound, which this one might go with. */
  hasSequence: boolean;
  /** The input whose file or text fills this one too. */
  filledBy?: string;
  /** What its purpose was guessed from. */
  guessedFrom?: string;
  onEdit(edits: Edits): void;
  onSize(name: string, size: number | undefined): void;
  /** Gets the inputs that this one fills. */
  onFill(names: string[]): void;
}

function Preview({ prepared: { picture, waveform, tokens, notes, warning } }: { prepared: Prepared }) {
  return (
    <>
      {picture && (
        <div class="try-picture small">
          <Canvas pixels={picture.pixels} label="The image as the model gets it" />
        </div>
      )}
      {waveform && <Plot summary={waveform} label="The sound as the model gets it" />}
      {tokens && (
        <ol class="try-tokens" aria-label="Tokens">
          {tokens.shown.map((token, position) => (
            <li key={position}>{token}</li>
          ))}
          {tokens.count > tokens.shown.length && <li>…</li>}
        </ol>
      )}
      {notes.length > 0 && <p class="try-note">{notes.join(' ')}</p>}
      {warning && <p class="notice warn">{warning}</p>}
    </>
  );
}

export function InputCard({ setup, kit, sizes, hasSequence, filledBy, guessedFrom, onEdit, onSize, onFill }: Props) {
  const { input, choice, ranges, role } = setup;
  const { kind } = choice;
  const kinds = kindsFor(input);
  const key = keyOfSetup(setup);
  const work = useComputed(({ signal }) => prepare(setup, signal), [key]);
  const refusal = useWork<never>([key, kind]);
  const filled = work.result?.feeds.map(([name]) => name) ?? [];
  const isSettled = work.result !== undefined || work.error !== undefined || work.wasCancelled;
  useEffect(() => void (isSettled && onFill(filled)), [isSettled, JSON.stringify(filled)]);

  function take(file: File): boolean {
    // Any JSON that is dropped here and is no other companion is meant as a tokenizer.
    const kind = kindOfFile(file) ?? (/\.json$/i.test(file.name) && !isCompanion(file) ? 'text' : undefined);
    if (!kind || !kinds[kind]) return false;
    onEdit(withFile(kind, file));
    return true;
  }

  function refuse() {
    const others = [kinds.image && 'an image', kinds.text && 'a tokenizer.json', kinds.audio && 'an audio file'];
    const suited = [...others.filter(Boolean), 'a .npy or .npz file'].join(' or ');
    refusal.start(() => Promise.reject(new Error(`Drop ${suited} on ${input.name}.`)));
  }

  const settings = { setup, onEdit };
  const hasPurpose =
    kind === 'example' && hasSequence && input.dims.length <= 2 && role !== 'branch' && role !== 'kept';
  return (
    <TensorCard side="Input" {...input} take={take} refuse={refuse}>
      <Segmented label={`Values of ${input.name}`} choices={kinds} value={kind} onChange={(kind) => onEdit({ kind })} />
      {kind === 'example' && filledBy !== undefined && <p class="try-note">Filled along with {filledBy}.</p>}
      <FilePicker {...settings} />
      {kind === 'text' && <TextField {...settings} />}
      {kind === 'numbers' && <NumbersField {...settings} />}
      <div class="row try-fields">
        {hasPurpose && <PurposeField {...settings} />}
        {kind === 'image' && <ImageFields {...settings} kit={kit} />}
        {kind === 'audio' && <AudioFields {...settings} />}
        {Array.from(sizeLabels(input, kind), ([name, label]) => (
          <NumberField
            key={name}
            label={label}
            min={1}
            max={ranges[input.dims.indexOf(name)]?.max}
            placeholder="Auto"
            value={sizes.get(name)}
            onChange={(size) => onSize(name, size)}
          />
        ))}
        {kind === 'text' && <PaddingField {...settings} />}
      </div>
      {hasPurpose && guessedFrom && !choice.purpose && <p class="try-note">That is a guess from {guessedFrom}.</p>}
      {kind === 'image' && <ImageDetails {...settings} />}
      {kind === 'random' && <p class="try-note">Each run draws new values.</p>}
      {refusal.error && <Failure title="This file does not suit the input" error={refusal.error} />}
      <Steady isWaiting={!isSettled}>{work.result && <Preview prepared={work.result} />}</Steady>
      <LateStatus work={work} doing="Preparing" failed="This input cannot be used" retry={work.retry} />
    </TensorCard>
  );
}
