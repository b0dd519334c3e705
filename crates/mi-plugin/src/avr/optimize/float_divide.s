; r25..r22 / r21..r18 => r25..r22, by long division in base 256.
; Biased exponents from 64 to 189 can give neither a subnormal number nor an overflow.
	movw r26, r24
	lsl r26
	rol r27
	movw r30, r20
	lsl r30
	rol r31
	subi r27, 64
	cpi r27, 126
	brsh 9f
	subi r31, 64
	cpi r31, 126
	brlo 1f
9:	jmp __divsf3
1:	eor r25, r21
	bst r25, 7
	clr r25
	sub r27, r31
	subi r27, -127
	ori r24, 0x80
	ori r20, 0x80
; The quotient's leading 1, for which a smaller dividend is doubled.
	sub r22, r18
	sbc r23, r19
	sbc r24, r20
	brsh 1f
	lsl r22
	rol r23
	rol r24
	add r22, r18
	adc r23, r19
	adc r24, r20
	dec r27
1:	push r27
; 256 + r21 is a little less than 2^32 / divisor, by a cubic in the complement of the divisor's bits 22 to 15.
	mov r27, r19
	lsl r27
	mov r27, r20
	rol r27
	com r27
	ldi r21, 92
	mul r27, r21
	ldi r21, 29
	add r21, r1
	mul r27, r21
	ldi r21, 132
	add r21, r1
	mul r27, r21
	mov r21, r1
; Each digit is estimated too low in r27, and counted up. They end in r31, r30 and r27. r25 is zero.
.rept 3
	mov r31, r30
	mov r30, r27
	mul r24, r21
	add r0, r23
	mov r27, r24
	adc r27, r1
	mul r27, r18
	mov r26, r0
	neg r26
	sbc r22, r1
	sbc r23, r25
	sbc r24, r25
	mul r27, r19
	sub r22, r0
	sbc r23, r1
	sbc r24, r25
	mul r27, r20
	sub r23, r0
	sbc r24, r1
	dec r27
1:	inc r27
	sub r26, r18
	sbc r22, r19
	sbc r23, r20
	sbc r24, r25
	brsh 1b
	mov r24, r23
	mov r23, r22
	mov r22, r26
	add r22, r18
	adc r23, r19
	adc r24, r20
.endr
; The last bit rounds. No quotient of two floats lies half way.
	clr r1
	mov r24, r31
	mov r23, r30
	mov r22, r27
	pop r25
	lsr r25
	ror r24
	ror r23
	ror r22
	adc r22, r1
	adc r23, r1
	adc r24, r1
	adc r25, r1
	bld r25, 7
	ret
