/** Each colour carries white text, and shows on both a light and a dark ground. */
export const CATEGORIES = {
  Layer: {
    colour: '#33619e',
    names: /conv(\dd|olution|transpose|integer|$)|linear$|gemm|matmul|^(add|badd)?b?mm$|einsum|lstm|gru|rnn/,
  },
  Attention: { colour: '#7a4aa6', names: /attention/ },
  Activation: {
    colour: '#a8452a',
    names: /elu|silu|mish|swish|sigmoid|tanh$|softmax|softplus|softsign|^glu$|^clip$|^clamp/,
  },
  Normalisation: { colour: '#2c7550', names: /norm|^lrn$/ },
  Pooling: { colour: '#1b7380', names: /pool|^reduce|^(mean|sum|prod|var|std|topk|a(rg)?(max|min))$|upsample|resize/ },
  Shape: {
    colour: '#80652f',
    names:
      /view|shape|size|flatten|squeeze|permute|transpose|^t$|expand|^(con)?cat$|stack|split|chunk|unbind|slice|select|gather|scatter|index|embedding|pad|tile|repeat|contiguous/,
  },
  'Control flow': { colour: '#a03a72', names: /^(if|cond|loop|whileloop|scan|mapimpl)$|^wrapwith/ },
  Other: { colour: '#5f5b68', names: /^/ },
};

export type Category = keyof typeof CATEGORIES;

export function categoryOf(operator: string): Category {
  const name = operator.replace(/^.*::|_/g, '').toLowerCase();
  return (Object.keys(CATEGORIES) as Category[]).find((category) => CATEGORIES[category].names.test(name)) ?? 'Other';
}
