// Recognizes sensitive fields from their descriptions and values. It does not read the DOM.

export const enum FieldKind {
  Ordinary,
  Password,
  CardNumber,
  CardExpiry,
  /** A one-time code, or a card's security code. */
  Code,
  /** Any other field whose value or placeholder contains a known secret. */
  Secret,
}

const joinPatterns = (...patterns: RegExp[]) =>
  new RegExp(patterns.map((pattern) => pattern.source).join('|'), 'i');

const CARD_NUMBER = joinPatterns(
  /(card|\bcc) ?(number|num|no|nr)\b|card ?#|\b(credit|debit|payment|bank) ?card( \d)? *(\||$)/,
  /kartennummer|kaartnummer|kortnummer|n(um[eé]ro|úmero|umer|°) (d\S+ )?(la )?([ck]art|tarjeta)/,
  /номер карты|カード番号|卡号|卡號|카드 ?번호/,
  // A placeholder such as "1234 1234 1234 1234".
  /(^|\| )([\dx•*]{4} ){3}[\dx•*]{4} *(\||$)/,
);
const CARD_EXPIRY = /\b(cc|card) ?exp|\bmm ?\/ ?(yy|aa|jj) *(\||$)(?<!dd.*)/i;
const CODE = joinPatterns(
  /\b(cv[cvn]|csc|t?otp|2fa|mfa)\b|\bcard (code|verification|security|pin)\b/,
  /(one ?time|verification|security) ?(code|pass)/,
  /(authenticat\w+|\bauth|two factor|sms|login|recovery|backup|\ddigit|\d digit) code/,
  /sicherheitscode|prüf(nummer|ziffer)|bestätigungscode|cryptogramme/,
  /c[oó]d\w+ d[ei] (s[eé][cg]ur|sicur|v[eé]rifica)|セキュリティコード|認証コード|安全码|验证码|인증 ?번호/,
);
const PASSWORD = joinPatterns(
  /pass(word|wd|code|phrase)(?!s|less)/,
  // These must end a label, since "API key name" is an ordinary field.
  /\b((api|secret|private) ?key|(api|access|auth|bearer) token|(api|client|webhook) secret)[ :*]*(\||$)/,
);
const NOT_PASSWORD = /search|filter|hint|e ?mail|user ?name/i;
/** The name of a setting that concerns passwords or codes, and whose value is neither. */
const SETTING_NAME =
  /(password|otp|2fa|mfa) (min\w* |max\w* )?(length|expiry|expiration|age|policy|history|device|method|provider|issuer|phone)\b/gi;
/** Short numbers, and rows of boxes, that are not codes. */
const NOT_CODE = /zip|post|plz|phone|amount|price|total|qty|quantity|date|birth|guess|puzzle/i;

/** The issuers' prefixes, each with its numbers' lengths. */
const CARD_DIGITS = /^(3[47]\d{13}|3[0689]\d{12}|(2[2-7]|3[0568]|[456]\d)\d{14}(\d{3})?)$/;
/** Longer than a national phone number. */
const PARTIAL_CARD_DIGITS = /^(2[2-7]|[3-6]\d)\d{9,17}$/;

/** Makes `cardNumber`, `card_number` and `otp1` read as two words each. */
const splitWords = (description: string) =>
  description.replace(/([a-z])([A-Z])|[\s_-]+/g, '$1 $2').replace(/([a-z])(\d)/gi, '$1 $2');

export function classifyDescription(description: string): FieldKind {
  const words = splitWords(description).replace(SETTING_NAME, '');
  if (CODE.test(words)) return FieldKind.Code;
  if (CARD_NUMBER.test(words) && !/\bname on\b/i.test(words)) return FieldKind.CardNumber;
  if (CARD_EXPIRY.test(words)) return FieldKind.CardExpiry;
  if (PASSWORD.test(words) && !NOT_PASSWORD.test(words)) return FieldKind.Password;
  return FieldKind.Ordinary;
}

export const canBePassword = (description: string) => !NOT_PASSWORD.test(splitWords(description));
export const canBeCode = (description: string) => !NOT_CODE.test(description);

const removeSeparators = (value: string) => value.replace(/[\s.-]/g, '');

/** Returns whether `value` has an issuer's prefix and length, and a valid Luhn checksum. */
export function isCardNumber(value: string): boolean {
  const digits = removeSeparators(value);
  if (!CARD_DIGITS.test(digits)) return false;
  let checksum = 0;
  [...digits].reverse().forEach((digit, index) => {
    const product = Number(digit) * (index % 2 ? 2 : 1);
    checksum += product > 9 ? product - 9 : product;
  });
  return checksum % 10 === 0;
}

export const isPartialCardNumber = (value: string) =>
  PARTIAL_CARD_DIGITS.test(removeSeparators(value));
