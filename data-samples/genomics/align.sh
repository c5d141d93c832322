#!/bin/sh
for reads in reads/*.fastq.gz; do
    bwa mem reference.fa "$reads" > "${reads%.fastq.gz}.sam"
done
