apiVersion: v1
kind: ConfigMap
metadata:
  name: synonyms
data:
  synonyms.txt: {{ quote .Values.synonyms.words }}
