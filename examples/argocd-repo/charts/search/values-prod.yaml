synonyms:
  words: sofa, couch
