; r25..r22 * r21..r18 => r25..r22, where the second is a power of two with a biased exponent from 64 to 190.
	movw r26, r24
	lsl r26
	rol r27
	subi r27, 64
	cpi r27, 127
	brsh 9f
	add r24, r20
	adc r25, r21
	subi r24, 0x80
	sbci r25, 0x3f
	ret
9:	jmp __mulsf3
