// What the files beside a model, and its own metadata, say about how to use it.

import type { ValueInfo } from 'lowtorch';
import { useRef } from 'preact/hooks';
import { LABELS } from '../../ui/companions.ts';
import type { OpenModel } from '../../ui/model.ts';
import { useComputed } from '../../ui/work.ts';
import { inBackground } from '../background.ts';
import { asTokenizer, type Choice, kindsFor, type TokenizerFile } from '../inputs/choice.ts';
import { mayHoldIds, roleByName } from '../inputs/roles.ts';
import { cacheOf } from '../language/cache.ts';
import type { Recipe } from '../presets.ts';

export interface Names {
  /** By class. */
  names: string[];
  /** Where they come from. */
  source: string;
}

export interface Kit {
  tokenizer?: TokenizerFile;
  labels?: Names;
  /** The characters of a CTC model. */
  alphabet?: Names;
  recipe?: Recipe;
  /** How the model wants its sound. */
  recording?: Pick<Choice, 'rate' | 'level'>;
  /** Of the sound that it makes. */
  outputRate?: number;
  /** Piper's noise, length and variation of length. */
  scales?: number[];
  isMultiLabel?: boolean;
  /** Boxes that are turned by an angle cannot be drawn. */
  hasTurnedBoxes?: boolean;
  endIds?: number[];
  temperature?: number;
  maxPositions?: number;
  /** The names of what was used. */
  sources: string[];
  /** Why a file could not be used. */
  problems: string[];
}

export interface KitFiles {
  tokenizer?: TokenizerFile;
  voice?: TokenizerFile;
  config?: File;
  generation?: File;
  preprocessor?: File;
  vocabulary?: File;
  labels?: File;
}

const NO_KIT: Kit = { sources: [], problems: [] };
const USEFUL_METADATA = /^(names|task|imgsz|character|labels|sampl(e|ing)_rate|config\.txt)$/;
/** Half a second at 16 kHz. A shorter fixed axis more likely holds features. */
const USUAL_SAMPLES = 8000;

function isLikelySound(input: ValueInfo): boolean {
  const last = input.dims.at(-1) ?? 0;
  const isLong = typeof last === 'string' || last >= USUAL_SAMPLES;
  return 'audio' in kindsFor(input) && (isLong || /wav|audio|speech|input_values/i.test(input.name));
}

/** Each name costs a request beside a linked model, so only those are asked for that the model could use. */
function wantsOf({ name, info }: OpenModel) {
  const { inputs, outputs, format } = info;
  const hasText = inputs.some(mayHoldIds);
  const hasSound = inputs.some(isLikelySound);
  const hasMedia = hasSound || (cacheOf(info).length === 0 && inputs.some((input) => 'image' in kindsFor(input)));
  return {
    name,
    hasText,
    hasMedia,
    maySpeak: hasText && format === 'onnx' && inputs.some((input) => roleByName(input) === 'length'),
    mayTranscribe: hasSound && !hasText && outputs.some(({ dims }) => dims.length === 3),
  };
}

async function findFiles({ companions }: OpenModel, wants: ReturnType<typeof wantsOf>): Promise<KitFiles> {
  const { name, hasText, hasMedia, maySpeak, mayTranscribe } = wants;
  // A file that was dropped is found by its pattern, at no cost.
  const find = (name: string, isWanted: boolean, like = new RegExp(`^${name}$`, 'i')) =>
    companions.find(isWanted ? [name] : [], like);
  const [tokenizer, voice, config, preprocessor, vocabulary, labels] = await Promise.all([
    hasText ? find('tokenizer.json', true) : undefined,
    hasText ? find(`${name}.json`, maySpeak, /\.onnx\.json$/i) : undefined,
    find('config.json', hasText || hasMedia),
    find('preprocessor_config.json', hasMedia),
    hasText ? undefined : find('vocab.json', mayTranscribe),
    find('labels.txt', hasText || hasMedia, LABELS),
  ]);
  const generation = tokenizer && (await find('generation_config.json', true));
  return {
    tokenizer: tokenizer && asTokenizer(tokenizer),
    voice: voice && asTokenizer(voice),
    ...{ config, generation, preprocessor, vocabulary, labels },
  };
}

/** The last kit stays until the next is read, so that the cards keep their settings meanwhile. */
export function useKit(model: OpenModel) {
  const wants = wantsOf(model);
  const work = useComputed(
    async ({ signal }) => {
      const files = await findFiles(model, wants);
      const entries = Object.entries(model.info.metadata).filter(([key]) => USEFUL_METADATA.test(key));
      if (entries.length === 0 && !Object.values(files).some(Boolean)) return NO_KIT;
      const kit = await inBackground('readKit', { files, metadata: Object.fromEntries(entries) }, signal);
      // The worker gives back a copy of the file, which would count as another tokenizer.
      return { ...kit, tokenizer: [files.voice, files.tokenizer].find((own) => own?.key === kit.tokenizer?.key) };
    },
    [model.companions, JSON.stringify(wants)],
  );
  const last = useRef(NO_KIT);
  last.current = work.result ?? last.current;
  return { kit: last.current, work };
}
